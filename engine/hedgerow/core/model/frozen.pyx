"""A model as it was at one moment. Nothing changes it, so any thread may read it."""

cimport cython
from libc.stdint cimport int16_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport lower_bound, sort
from libcpp.string cimport string
from libcpp.utility cimport pair

from hedgerow.core.answers.events cimport PERIODS_KEPT
from hedgerow.core.answers.grounds cimport is_strange_text, lacking
from hedgerow.core.answers.marks cimport log_p_value, mark
from hedgerow.core.answers.predict cimport can_be_novel, predict_rows, take_in_hand
from hedgerow.core.answers.record cimport BANDS, record_row
from hedgerow.core.answers.sets cimport read_query
from hedgerow.core.answers.structs cimport Change, Event, Period, Prediction, Query, Series, Step
from hedgerow.core.constants cimport EVENTS_KEPT, Role, Verdict
from hedgerow.core.inputs.rows cimport Rows, to_text
from hedgerow.core.inputs.schema cimport (
    UNNAMED, aliases_of, category_in, encode, texts_of, unknown_features
)
from hedgerow.core.inputs.structs cimport Kind, Names, Text
from hedgerow.core.inputs.texts cimport decode, text_of
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport VoiceWeight, Window
from hedgerow.core.model.window cimport is_alive, is_obsolete, list_live_slots, serial_at
from hedgerow.core.support.arrays cimport address, as_array
from hedgerow.core.support.bits cimport NONE, has
from hedgerow.core.support.cells cimport dump_cells
from hedgerow.core.support.elementary cimport exp, ln
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.trees.structs cimport COUNTED, HeldWords, Node, Path
from hedgerow.core.trees.tree cimport in_concept, list_subtree, trace

import numpy as np

from hedgerow.core.features.table import TRAITS
from hedgerow.core.model.dtypes import DTYPES
from hedgerow.traits import ROLE_NAMES

ctypedef fused Cell:
    double
    uint8_t
    uint64_t


@cython.final
cdef class Frozen:
    """Every array that it hands out is a copy. A tree's nodes are numbered breadth first."""

    def __cinit__(self):
        self._categories = {}

    @property
    def feature_names(self):
        if self._feature_names is None:
            names = list(texts_of(self.state.schema.features.row(0)))
            taken = set(names)
            for feature in self.state.schema.derived:
                kind = self.state.schema.kinds[feature]
                name = self._worded(TRAITS[kind.traits].name, feature, "")
                names[feature] = f"{name} (derived {feature})" if name in taken else name
                taken.add(name)
            self._feature_names = tuple(names)
        return self._feature_names

    def phrase(self, size_t feature, str value):
        """How people say that a feature has a value, or None if its name will do."""
        cdef Kind kind = self.state.schema.kinds.at(feature)
        pattern = TRAITS[kind.traits].phrase if kind.role == Role.DERIVED else ""
        return self._worded(pattern, feature, value) if pattern else None

    def _worded(self, str pattern, size_t feature, str value):
        cdef Kind kind = self.state.schema.kinds[feature]
        cdef const Names* own = self.state.schema.features.row(0)
        label, source = "a former class", ""
        if kind.label != NONE and kind.for_class:
            label = self.class_names[kind.label]
        elif kind.label != NONE:
            label = to_text(own.texts[kind.label])
        if kind.source != NONE:
            source = to_text(own.texts[kind.source])
        return pattern.format(value, source=source, label=label)

    @property
    def kinds(self):
        cdef const vector[Kind]* kinds = &self.state.schema.kinds
        return as_array(kinds.const_data(), kinds.size(), DTYPES["kind"])

    @property
    def former_names(self):
        """The class that each leads to."""
        return aliases_of(self.state.schema.classes.row(0))

    @property
    def class_names(self):
        if self._class_names is None:
            self._class_names = texts_of(self.state.schema.classes.row(0))
        return self._class_names

    def role_of(self, size_t feature):
        """Its role in lower case or, if it is derived, the key of its traits."""
        cdef Kind kind = self.state.schema.kinds.at(feature)
        return TRAITS[kind.traits].key if kind.role == Role.DERIVED else ROLE_NAMES[kind.role]

    def aliases(self, size_t feature):
        """Other texts that find a feature's categories, with their codes."""
        return aliases_of(self.state.schema.categories.row(feature))

    def categories(self, size_t feature):
        """By code; None if the feature is numeric."""
        if feature not in self._categories and self.state.schema.kinds.at(feature).nominal:
            self._categories[feature] = texts_of(self.state.schema.categories.row(feature))
        return self._categories.get(feature)

    @property
    def held_words(self):
        """Where each nominal feature's categories lie in a reference set's words."""
        cdef HeldWords words
        return {
            words.feature: range(words.first, words.first + words.count)
            for words in self.state.held_words
        }

    @property
    def learned(self):
        return self.state.counters.learned

    @property
    def window_rows(self):
        return self.state.window.rows

    @property
    def last_event(self):
        return self.state.timeline.last_event

    @property
    def counters(self):
        return as_array(&self.state.counters, 1, DTYPES["counters"])

    @property
    def totals(self):
        return as_array(&self.state.totals, 1, DTYPES["tally"])

    @property
    def ranges(self):
        return as_array(self.state.ranges.data(), self.state.ranges.size(), DTYPES["range"])

    @property
    def classes(self):
        return as_array(self.state.classes.data(), self.state.classes.size(), DTYPES["class"])

    @property
    def moments(self):
        """Each feature's mean, and then its scale."""
        return as_array(self.state.moments.data(), 2 * self.state.moments.size(), np.float64)

    @property
    def voice_weights(self):
        """By voice, the fields of `VoiceWeight`."""
        cdef const vector[VoiceWeight]* weights = &self.state.weights
        return as_array(weights.const_data(), 3 * weights.size(), np.float64).reshape(-1, 3)

    def stored_record(self):
        return dump_cells[float](&self.state.record, record_row(self.state.classes.size(), 0))

    def record(self, int label, int group):
        """Four tables by band: answers at the top, wrong ones, members and others.

        A label of NONE gives those of all classes together.
        """
        if not NONE <= label < <int>self.state.classes.size() or not 0 <= group < 2:
            raise IndexError(label)
        cells = as_array(self.state.record.row(record_row(label, group)), 4 * BANDS, np.float32)
        return cells.reshape(4, BANDS)[:, 1:].clip(0)

    def components(self):
        """The stored state of each adviser and derivation, by name."""
        every = self.advisers + self.derivations
        return {its.name: (<Component>its).dump(&self.state) for its in every}

    def predict(self, Rows rows not None, double alpha, int strategy):
        """Predictions by row and class, each row's best class, and which rows are novel."""
        cdef Query query = read_query(alpha, strategy)
        predictions = np.empty((rows.count, self.state.classes.size()), DTYPES["prediction"])
        best, novel = np.empty(rows.count, np.int32), np.empty(rows.count, np.bool_)
        cdef Prediction* predictions_at = <Prediction*>address(predictions)
        cdef int* best_at = <int*>address(best)
        cdef unsigned char* novel_at = <unsigned char*>address(novel)
        with nogil:
            predict_rows(&self.state, rows, &query, predictions_at, best_at, novel_at)
        return predictions, best, novel

    def encode(self, Rows rows not None, int start, int stop, bint derived=True):
        """Some rows' values, by row and feature."""
        if not 0 <= start <= stop <= rows.count:
            raise IndexError(stop)
        values = np.empty((stop - start, self.state.ranges.size()))
        cdef double* values_at = <double*>address(values)
        cdef size_t features = self.state.ranges.size()
        cdef int index
        cdef Row row
        for index in range(start, stop):
            if derived and not self.state.schema.derived.empty():
                take_in_hand(&self.state, rows, index, &row)
                memcpy(values_at, row.values.data(), features * sizeof(double))
            else:
                encode(&self.state.schema, rows, index, values_at)
            values_at += features
        return values

    def novelties(self, Rows rows not None, int row):
        """The row's unknown features, and its number or category in each where that is new."""
        cdef double value
        cdef int feature
        outside = {}
        for feature, value in enumerate(self.encode(rows, row, row + 1, False)[0].tolist()):
            if not can_be_novel(&self.state.schema.kinds[feature]):
                continue
            if value < self.state.ranges[feature].low or value > self.state.ranges[feature].high:
                unseen = self.state.schema.kinds[feature].nominal and value == UNNAMED
                outside[feature] = (
                    category_in(&self.state.schema, rows, row, feature) if unseen else value
                )
        return unknown_features(&self.state.schema, rows, row), outside

    def gaps(self, Rows rows not None, int row):
        """The usual features that a row lacks, those in which it has a text that is no number,
        and whether its words are strange.
        """
        cdef Row its
        if not 0 <= row < rows.count:
            raise IndexError(row)
        take_in_hand(&self.state, rows, row, &its)
        misfits = [
            text.feature for text in its.texts
            if not self.state.schema.kinds[text.feature].nominal
            and its.values[text.feature] != its.values[text.feature]
        ]
        return lacking(&self.state, &its, False), misfits, is_strange_text(&self.state, &its)

    def always_present(self, Rows rows not None):
        """The features that every learned row had, and that all of these rows lack."""
        cdef Row its
        cdef int row
        found = None
        for row in range(rows.count):
            take_in_hand(&self.state, rows, row, &its)
            lacked = lacking(&self.state, &its, True)
            found = [feature for feature in lacked if found is None or feature in found]
            if not found:
                break
        return found or []

    def rule_mark(self, int label, int leaf, double alpha):
        """MULTI-α's verdict and p-value for a class, at a leaf as a prediction names it."""
        cdef int number = 0 if self.state.mirrored else label * self.state.options.trees_per_class
        cdef const Tree* tree = self._tree(number)
        cdef vector[int] parents = vector[int](tree.nodes.size(), NONE)
        cdef Prediction its
        cdef Path path
        cdef int index
        for index in self._breadth_first(number):
            if tree.nodes[index].left != NONE:
                parents[tree.nodes[index].left] = parents[tree.nodes[index].left + 1] = index
        nodes = [leaf]
        while parents.at(nodes[0]) != NONE:
            nodes.insert(0, parents[nodes[0]])
        path.depth = len(nodes) - 1
        for index in range(len(nodes)):
            path.nodes[index] = nodes[index]
        mark(&self.state, tree, &path, ln(alpha), &its)
        if self.state.mirrored and label and its.verdict <= Verdict.NO:
            its.verdict = Verdict.NO if its.verdict == Verdict.YES else Verdict.YES
        return its.verdict, p_value(its.log_p)

    def trees_of(self, int label):
        """The trees that a class owns: none, if it is the second class of a shared tree."""
        cdef int first = label * self.state.options.trees_per_class
        cdef int trees = self.state.trees.size()
        return range(first, min(first + self.state.options.trees_per_class, trees))

    def tree(self, int tree):
        """Its nodes, their subsets, and the number here of each leaf that a prediction names."""
        cdef const Tree* its = self._tree(tree)
        cdef vector[int] order = self._breadth_first(tree)
        cdef vector[int] numbers = vector[int](its.nodes.size(), NONE)
        nodes = np.empty(order.size(), DTYPES["node"])
        cdef Node* nodes_at = <Node*>address(nodes)
        cdef int number
        for number in reversed(range(<int>order.size())):  # so that children are numbered first
            numbers[order[number]], nodes_at[number] = number, its.nodes[order[number]]
            if nodes_at[number].left != NONE:
                nodes_at[number].left = numbers[nodes_at[number].left]
        subsets = _rows_of(&its.subsets, order, np.uint64)
        return nodes, subsets, as_array(numbers.data(), numbers.size(), np.int32)

    def references(self, int tree):
        """The leaves that are l-complexes, with their lowest and highest values and categories."""
        cdef const Tree* its = self._tree(tree)
        cdef vector[int] numbers, leaves
        cdef int number, node
        for number, node in enumerate(self._breadth_first(tree)):
            if its.nodes[node].left == NONE and in_concept(&self.state, its, node):
                numbers.push_back(number)
                leaves.push_back(node)
        if its.extra:
            return numbers, np.empty((0, 2, self.state.ranges.size())), np.empty((0, 0), np.uint64)
        lows, highs = _rows_of(&its.lows, leaves, float), _rows_of(&its.highs, leaves, float)
        return numbers, np.stack([lows, highs], axis=1), _rows_of(&its.held, leaves, np.uint64)

    def p_values(self, int tree):
        """By node, and NaN for those that are not leaves."""
        cdef const Tree* its = self._tree(tree)
        cdef vector[double] log_paths = vector[double](its.nodes.size())
        cdef bint honest = self.state.options.honest
        cdef const Node* node
        cdef int index
        found = []
        for index in self._breadth_first(tree):
            node = &its.nodes[index]
            if node.left == NONE:
                found.append(p_value(log_p_value(node, log_paths[index], honest)))
            else:
                log_paths[node.left] = log_paths[index] + node.log_choices
                log_paths[node.left + 1] = log_paths[node.left]
                found.append(np.nan)
        return found

    def examples(self, int tree, int most):
        """By node and membership, the slots of the newest rows with an id, and then NONE."""
        cdef const Tree* its = self._tree(tree)
        cdef vector[int] counts = vector[int](2 * its.nodes.size())
        slots = np.full((its.nodes.size(), 2, most), NONE, np.int32)
        cdef int* slots_at = <int*>address(slots)
        cdef Path path
        cdef int slot, place
        with nogil:
            for slot in reversed(range(self.state.window.end if self.state.window.id_bytes else 0)):
                if self.state.window.ids.row(slot).empty() or its.dropped.row(slot)[0] != COUNTED:
                    continue
                if is_alive(&self.state.window, slot):
                    place = 2 * trace(its, self.state.window.values.row(slot), &path)
                    place += has(self.state.window.labels.row(slot), its.owner)
                    if counts[place] < most:
                        slots_at[place * most + counts[place]] = slot
                        counts[place] += 1
        return slots[self._breadth_first(tree)]

    def ranked(self, predictions, size_t row, int best):
        """A row of `predict`'s table, best first, and the class whose rule has better counts.

        Each entry has a class, its score, p-value, leaf, verdict, flags, band and group.
        """
        cdef int label, classes = self.state.classes.size(), rival = NONE
        if predictions.dtype != DTYPES["prediction"] or predictions.size < (row + 1) * classes:
            raise IndexError(row)
        if not 0 <= best < classes:
            raise IndexError(best)
        cdef const Prediction* its = <Prediction*>address(predictions) + row * classes
        cdef double most = self._share(best, its[best].leaf)
        cdef vector[pair[float, int]] order
        for label in range(classes):
            order.push_back(pair[float, int](-2 if label == best else -its[label].score, label))
            if self._share(label, its[label].leaf) > most:
                rival, most = label, self._share(label, its[label].leaf)
        sort(order.begin(), order.end())
        entries = []
        for label in range(classes):
            entries.append(_entry(order[label].second, &its[order[label].second]))
        return entries, rival

    def absent(self, Rows rows not None, int row):
        """The features that a row lacks, and no learned object did."""
        if not 0 <= row < rows.count:
            raise IndexError(row)
        cdef vector[double] values = vector[double](self.state.ranges.size())
        cdef const Kind* kind
        cdef int feature
        cdef double value
        encode(&self.state.schema, rows, row, values.data())
        found = []
        for feature in range(<int>values.size()):
            kind = &self.state.schema.kinds[feature]
            value = values[feature if kind.source == NONE else kind.source]
            if value != value and not kind.from_past:
                if self.state.ranges[feature].present == self.state.counters.learned:
                    found.append(feature)
        return frozenset(found)

    def since(self, int tree, int leaf):
        """The objects learned up to the newest that drift dropped from a leaf, or 0 if none was;
        and the older rows that the leaf still counts. The leaf is as a prediction names it.
        """
        cdef const Tree* its = self._tree(tree)
        cdef const Window* window = &self.state.window
        cdef int slot, newest = NONE, older = its.nodes.at(leaf).rows
        cdef Path path
        with nogil:
            for slot in reversed(range(0 if its.dropped.is_blank() else window.end)):
                if its.dropped.row(slot)[0] != COUNTED and is_alive(window, slot):
                    if trace(its, window.values.row(slot), &path) == leaf:
                        newest = slot
                        break
            for slot in range(newest + 1, window.end if newest != NONE else 0):
                if its.dropped.row(slot)[0] == COUNTED and is_alive(window, slot):
                    older -= trace(its, window.values.row(slot), &path) == leaf
        if newest == NONE:
            return 0, 0
        return serial_at(window, newest) + 1, older

    def live_rows(self):
        """The slots of the window's rows, oldest first, and their serials."""
        cdef vector[int] slots = self._live_slots()
        cdef vector[int64_t] serials = _serials(&self.state, slots)
        return (
            as_array(slots.data(), slots.size(), np.int32),
            as_array(serials.data(), serials.size(), np.int64),
        )

    def rows_at(self, vector[int] slots):
        """Their values, and their sets of classes."""
        values = _rows_of(&self.state.window.values, slots, float)
        return values, _rows_of(&self.state.window.labels, slots, np.uint64)

    def arrivals_at(self, vector[int] slots):
        """The best class of the answer that each row was given, and the group that recorded it."""
        cdef vector[int16_t] found
        cdef int slot
        for slot in slots:
            found.push_back(self.state.window.arrivals.row(slot).best)
            found.push_back(self.state.window.arrivals.row(slot).group)
        return as_array(found.data(), found.size(), np.int16).reshape(-1, 2).T

    def current_rows(self):
        """The slots of the rows that no drift has made obsolete."""
        cdef int slot
        return [slot for slot in self._live_slots() if not is_obsolete(&self.state, slot)]

    def column(self, size_t feature):
        """A feature's values in the window, and the texts that rows have in place of one."""
        cdef vector[int] slots = self._live_slots()
        cdef const Window* window = &self.state.window
        cdef vector[double] values
        cdef const string* text
        cdef int slot
        self.state.schema.kinds.at(feature)
        texts = []
        for slot in slots:
            values.push_back(window.values.row(slot)[feature])
            text = text_of(&self.state, window.values.row(slot), window.texts.row(slot), feature)
            if text != NULL and (
                self.state.schema.kinds[feature].nominal or _is_nan(values.back())
            ):
                texts.append(to_text(text[0]))
        return as_array(values.data(), values.size(), np.float64), texts

    def objects_at(self, vector[int] slots):
        return [decode(&self.state, slot) for slot in slots]

    def texts_at(self, vector[int] slots):
        """Each message and id, after its row's place among the slots and its feature."""
        cdef const vector[Text]* texts
        cdef size_t place, index
        found = []
        for place in range(slots.size() if self.state.window.text_bytes else 0):
            texts = self.state.window.texts.row(slots[place])
            for index in range(texts.size()):
                found.append((place, texts[0][index].feature, <bytes>texts[0][index].text))
        return found

    def answers_at(self, vector[int] slots):
        return _rows_of(&self.state.window.answers, slots, np.uint8)

    def ids_at(self, vector[int] slots):
        return [to_text(self.state.window.ids.row(slot)[0]) for slot in slots]

    def dropped(self, int tree):
        """The rows that drift took out of a tree, each with the row whose alarm it was.

        Both are places among the live rows. The second is NONE if that row has left the window.
        """
        cdef const Tree* its = self._tree(tree)
        cdef vector[int] places, alarms, slots
        cdef vector[int64_t] serials
        cdef int64_t alarm
        cdef size_t place, found
        if not its.dropped.is_blank():
            slots = self._live_slots()
            serials = _serials(&self.state, slots)
        for place in range(slots.size()):
            alarm = its.dropped.row(slots[place])[0]
            if alarm != COUNTED:
                found = lower_bound(serials.begin(), serials.end(), alarm) - serials.begin()
                places.push_back(place)
                alarms.push_back(NONE)
                if found < slots.size() and serials[found] == alarm:
                    alarms[alarms.size() - 1] = found
        return (
            as_array(places.data(), places.size(), np.int32),
            as_array(alarms.data(), alarms.size(), np.int32),
        )

    def events(self, int64_t after):
        """The kept events above a number: their changes, their steps, and the steps' subsets."""
        cdef int64_t number, last = self.state.timeline.last_event
        cdef int word, words = self.state.subset_words
        cdef vector[Change] changes
        cdef vector[Step] steps
        cdef vector[uint64_t] subsets
        cdef const Event* event
        cdef size_t place
        for number in range(max(0, after, last - EVENTS_KEPT), last):
            event = self.state.timeline.events.row(number % EVENTS_KEPT)
            changes.push_back(event.change)
            for place in range(event.steps.size()):
                steps.push_back(event.steps[place])
            for place in range(event.subsets.size() // event.subset_words):
                subsets.resize(subsets.size() + words)  # an older event may have fewer
                for word in range(event.subset_words):
                    subsets[subsets.size() - words + word] = event.subsets[
                        place * event.subset_words + word
                    ]
        return (
            as_array(changes.data(), changes.size(), DTYPES["change"]),
            as_array(steps.data(), steps.size(), DTYPES["step"]),
            as_array(subsets.data(), subsets.size(), np.uint64).reshape(-1, words),
        )

    def series(self, bint by_time):
        """For each length of period, a table of when each began and of the totals then."""
        cdef const Series* series = self.state.timeline.series[by_time]
        return {series[0].step: _periods(&series[0]), series[1].step: _periods(&series[1])}

    cdef double _share(self, int label, int index) except -1:
        """The class's share of the rows in a leaf."""
        cdef bint mirrored = self.state.mirrored
        cdef int tree = 0 if mirrored else label * self.state.options.trees_per_class
        cdef const Node* leaf = &self._tree(tree).nodes.at(index)
        cdef int members = leaf.rows - leaf.members if mirrored and label else leaf.members
        return <double>members / max(1, leaf.rows)

    cdef const Tree* _tree(self, int tree) except NULL:
        return &self.state.trees.at(tree)

    cdef vector[int] _breadth_first(self, int tree) except *:
        cdef vector[int] order
        list_subtree(self._tree(tree), 0, &order)
        return order

    cdef vector[int] _live_slots(self) except *:
        cdef vector[int] slots
        list_live_slots(&self.state.window, &slots)
        return slots


cdef inline bint _is_nan(double value) noexcept:
    return value != value


cpdef double p_value(double log_p) noexcept:
    return min(1.0, exp(log_p))


cdef tuple _entry(int label, const Prediction* its):
    p = p_value(its.log_p)
    return label, its.score, p, its.leaf, its.verdict, its.flags, its.band, its.group


cdef object _rows_of(const Pages[Cell]* table, const vector[int]& rows, dtype):
    cells = np.empty((rows.size(), table.width()), dtype)
    table.read(rows, <Cell*>address(cells))
    return cells


cdef vector[int64_t] _serials(const State* state, const vector[int]& slots) except *:
    cdef vector[int64_t] serials = vector[int64_t](slots.size())
    cdef size_t place
    for place in range(slots.size()):
        serials[place] = serial_at(&state.window, slots[place])
    return serials


cdef object _periods(const Series* series):
    cdef vector[Period] periods
    cdef int64_t number
    cdef size_t columns = sizeof(Period) // sizeof(int64_t)
    for number in range(max(0, series.count - PERIODS_KEPT), series.count):
        periods.push_back(series.periods.row(number % PERIODS_KEPT)[0])
    return as_array(periods.data(), periods.size() * columns, np.int64).reshape(-1, columns)
