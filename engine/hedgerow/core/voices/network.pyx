"""The network: one hidden layer of rectified units, over standard scores and categories.

It finds what the scorecard cannot, and what would take the trees too many rules: the ways in which
features act together. It learns by AdaGrad with one sum of squares for each row of weights, so a
step costs no more than an answer, and it rehearses rows of the window.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset
from libcpp.vector cimport vector

from hedgerow.core.inputs.schema cimport class_count, codes_used
from hedgerow.core.inputs.structs cimport Kind, Values
from hedgerow.core.model.component cimport Component
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, State
from hedgerow.core.model.window cimport is_obsolete
from hedgerow.core.support.bits cimport NONE, has, mix
from hedgerow.core.support.cells cimport dump_cells, load_cells
from hedgerow.core.support.elementary cimport ln
from hedgerow.core.support.pages cimport Pages
from hedgerow.core.support.simd cimport Floats
from hedgerow.core.voices.adviser cimport Adviser, Reply, draw_slot, to_chances
from hedgerow.core.voices.moments cimport informs, standard_score


cdef extern from "simd.h" nogil:
    '''
    enum { UNITS = 128, EIGHTS = UNITS / 8 };
    typedef float Eight __attribute__((vector_size(32), aligned(4), may_alias));

    // The units' values: the sum of the scaled rows, or 0 where that is negative.
    FOR_EACH_PROCESSOR static void activate(
        const float *const *rows, const float *scales, int count, float *units) {
        for (int first = 0; first < EIGHTS; first += 8) {  // So many sums fit in registers.
            Eight sums[8] = {}, zero = {};
            for (int row = 0; row < count; row++)
    #pragma GCC unroll 8
                for (int at = 0; at < 8; at++)
                    sums[at] += ((const Eight *)rows[row])[first + at] * scales[row];
    #pragma GCC unroll 8
            for (int at = 0; at < 8; at++)
                ((Eight *)units)[first + at] = sums[at] > zero ? sums[at] : zero;
        }
    }

    // The order of the additions is fixed here, so that every processor gives the same sum.
    FOR_EACH_PROCESSOR static float dot(const float *a, const float *b) {
        const Eight *x = (const Eight *)a, *y = (const Eight *)b;
        Eight even = x[0] * y[0], odd = x[1] * y[1];
        for (int at = 2; at < EIGHTS; at += 2) even += x[at] * y[at], odd += x[at + 1] * y[at + 1];
        Eight s = even + odd;
        return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
    }

    FOR_EACH_PROCESSOR static void add_multiple(float *sums, const float *row, float scale) {
        for (int at = 0; at < EIGHTS; at++) ((Eight *)sums)[at] += ((const Eight *)row)[at] * scale;
    }
    '''
    enum: UNITS
    float sqrtf(float x)
    void activate(const Floats* rows, const float* scales, int count, float* units)
    float dot(const float* a, const float* b)
    void add_multiple(float* sums, const float* row, float scale)

cdef enum:  # the tables of weights
    FEATURES, CATEGORIES, CLASSES, LAYERS

cdef enum:  # A feature's rows in the first table, which follow the row of the constant input.
    SCORE, MISSING, PRESENT, FEATURE_ROWS

cdef enum:
    CATEGORY_ROWS = 4096  # Categories are hashed into this many rows, which bounds the memory.
    PAGE_BYTES = 2048
    EXTRA_REHEARSALS = 3  # beyond those that every adviser is asked for

LAYER_NAMES = "features", "categories", "classes"
cdef const float RATE = 0.09
cdef const float SQUARES_START = 0.1
cdef const float LEAST_ERROR = 0.01  # A class with less is left alone, which saves most steps.
cdef const float INPUT_SPREAD = 0.7  # of the first weights, over the root of the number of inputs
cdef const float CLASS_SPREAD = 0.4
cdef const double TAIL_START = 2.0  # in deviations, as are the next two
cdef const double SCORE_MAX = 20.0
cdef const double NEAR_MEAN = 0.35
cdef const int SPARSE = 4  # A feature is sparse if fewer than one row in so many has a value.
cdef const double WEIGHT_MAX = 1e6  # This is far past any real one, but no sum of them overflows.


cdef struct Layer:
    Pages[float] weights  # a row for each input or class, and a column for each unit
    Pages[float] squares  # by row: its sum of squared gradients, or 0 until its first step


cdef struct Input:
    int layer
    int row
    int nominal  # the feature, if it has categories, or NONE


cdef struct Pass:  # the network's work on one object
    vector[Input] inputs  # empty if the model has no feature that the network takes
    vector[float] scales  # by input: its value
    vector[Floats] weights  # by input
    vector[float] typical  # by input and unit: the weights that stand in for a new category's
    float units[UNITS]
    vector[float] chances  # by class


cdef class Network(Adviser):
    cdef vector[Layer] layers
    cdef Pass rehearsal

    def __cinit__(self):
        self.start_weight = 0.6
        self.layers.resize(<size_t>LAYERS)

    @staticmethod
    def most_bytes(extent):
        categories = min(CATEGORY_ROWS, 4 * (sum(extent.categories) + len(extent.categories)))
        rows = 8 + FEATURE_ROWS * extent.features + categories + extent.classes
        return 4 * (UNITS + 8) * rows + 20 * CATEGORY_ROWS * bool(categories)

    cdef Component copy(self):
        cdef Network other = Network(self.name, self.place)
        other.layers = self.layers
        return other

    cdef size_t nbytes(self) noexcept:
        cdef size_t layer, total = 0
        for layer in range(<size_t>LAYERS):
            total += self.layers[layer].weights.nbytes() + self.layers[layer].squares.nbytes()
        return total

    cdef dict dump(self, const State* state):
        stored = {}
        for layer, name in enumerate(LAYER_NAMES):
            rows = _row_count(state, layer)
            stored[f"{name}_weights"] = dump_cells[float](&self.layers[layer].weights, rows)
            stored[f"{name}_squares"] = dump_cells[float](&self.layers[layer].squares, rows)
        return stored

    cdef int load(self, const State* state, stored) except -1:
        cdef Layer* its
        for layer, name in enumerate(LAYER_NAMES):
            its, rows = &self.layers[layer], _row_count(state, layer)
            weights, squares = stored[f"{name}_weights"], stored[f"{name}_squares"]
            load_cells[float](&its.weights, rows, weights, -WEIGHT_MAX, WEIGHT_MAX)
            load_cells[float](&its.squares, rows, squares, 0, 1e30)
        return 0

    cdef int reset(self, const State* state) except -1 nogil:
        cdef int layer
        for layer in range(<int>LAYERS):
            self.layers[layer].weights.reset(UNITS, 0, PAGE_BYTES)
            self.layers[layer].squares.reset(1, 0, PAGE_BYTES)
        return 0

    cdef int predict(self, const State* state, Row* row, float* chances) except -1 nogil:
        cdef Pass* work = row.scratch[self.place].get[Pass]()
        cdef size_t label
        if not _forward(self.layers.data(), state, row.values.data(), work):
            return Reply.NO_INPUTS
        for label in range(state.classes.size()):
            chances[label] = work.chances[label]
        return Reply.ANSWERED

    cdef int learn(self, const Model* model, Row* row, int slot, int rows) except -1 nogil:
        return 0 if is_obsolete(model, slot) else self.replace(model, row, slot)

    cdef int replace(self, const Model* model, Row* row, int slot) except -1 nogil:
        cdef Pass* work = row.scratch[self.place].get[Pass]()
        return _backward(self.layers.data(), model, work, model.window.labels.row(slot))

    cdef int rehearse(self, const Model* model, int rows, int64_t seed, int times) except -1 nogil:
        cdef Layer* layers = self.layers.data()
        cdef int turn, slot
        for turn in range(times + EXTRA_REHEARSALS):
            slot = draw_slot(model, rows, seed, -1 - turn)  # The scorecard draws other rows.
            if slot == NONE:
                continue
            if not _forward(layers, model, model.window.values.row(slot), &self.rehearsal):
                break
            _backward(layers, model, &self.rehearsal, model.window.labels.row(slot))
        return 0


cdef int _row_count(const State* state, int layer) noexcept nogil:
    if layer == FEATURES:
        return 1 + FEATURE_ROWS * state.schema.kinds.size()
    return CATEGORY_ROWS if layer == CATEGORIES else class_count(&state.schema)


cdef inline int _list_inputs(const State* state, Values values, Pass* work) except -1 nogil:
    """List a constant and the object's inputs, and return how many there are.

    Ids and other long lists of categories are left to the scorecard, since rehearsal would only
    learn their rows by heart. A usual zero or a usual gap is no input, so sparse rows are cheap.
    """
    cdef int feature, first, count = 1, features = state.schema.kinds.size()
    cdef bint sparse, any_taken = False
    cdef const Kind* kind
    cdef double value, score
    work.inputs.resize(1 + 2 * features)
    work.scales.assign(1 + 2 * features, 1)
    cdef Input* inputs = work.inputs.data()
    inputs[0] = Input(FEATURES, 0, NONE)
    for feature in range(features):
        kind = &state.schema.kinds[feature]
        if not informs(kind) or kind.many or kind.tracked:
            continue
        value, first, any_taken = values[feature], 1 + FEATURE_ROWS * feature, True
        sparse = SPARSE * state.ranges[feature].present < state.counters.learned
        if value != value:
            if not sparse:
                inputs[count] = Input(FEATURES, first + MISSING, feature if kind.nominal else NONE)
                count += 1
        elif kind.nominal:
            inputs[count] = Input(CATEGORIES, _category_row(feature, <int>value), feature)
            count += 1
        else:
            if sparse:
                inputs[count], count = Input(FEATURES, first + PRESENT, NONE), count + 1
            score = standard_score(&state.moments[feature], value)
            if value != 0 or fabs(score) > NEAR_MEAN:
                work.scales[count] = _compressed(score)
                inputs[count], count = Input(FEATURES, first + SCORE, NONE), count + 1
    work.inputs.resize(count if any_taken else 0)
    return work.inputs.size()


cdef inline double _compressed(double score) noexcept nogil:
    """Tails grow by their logarithm. Cutting them off would hide what marks a rare class."""
    if fabs(score) <= TAIL_START:
        return score
    cdef double size = TAIL_START * (1 + ln(min(fabs(score), SCORE_MAX) / TAIL_START))
    return size if score > 0 else -size


cdef inline int _category_row(int feature, int code) noexcept nogil:
    return mix(<uint64_t>feature << 32, code) % CATEGORY_ROWS


cdef inline bint _is_new_category(const Layer* layers, Input input) noexcept nogil:
    return input.nominal != NONE and layers[input.layer].squares.row(input.row)[0] == 0


cdef Floats _typical_weights(
    const Layer* layers, const State* state, Pass* work, int place
) except NULL nogil:
    """The mean weights of the other categories of an input's feature.

    What they all share acts as a bias. Without it a new month, say, would upset every answer.
    """
    cdef const Layer* layer = &layers[<int>CATEGORIES]
    cdef int code, row, unit, count = 0, feature = work.inputs[place].nominal
    work.typical.resize(work.inputs.size() * UNITS)
    cdef float* mean = &work.typical[place * UNITS]
    memset(mean, 0, UNITS * sizeof(float))
    for code in range(codes_used(&state.schema, feature)):
        row = _category_row(feature, code)
        if layer.squares.row(row)[0] > 0:
            add_multiple(mean, layer.weights.row(row), 1)
            count += 1
    for unit in range(UNITS):
        mean[unit] /= max(1, count)
    return mean


cdef bint _forward(
    const Layer* layers, const State* state, Values values, Pass* work
) except -1 nogil:
    """Fill in the units and the chances, and say whether there were any inputs."""
    cdef int place, label, count = _list_inputs(state, values, work)
    cdef Input input
    if count == 0:
        return False
    work.weights.resize(count)
    for place in range(count):
        input = work.inputs[place]
        if _is_new_category(layers, input):
            work.weights[place] = _typical_weights(layers, state, work, place)
        else:
            work.weights[place] = layers[input.layer].weights.row(input.row)
    activate(work.weights.data(), work.scales.data(), count, work.units)
    work.units[0] = 1  # This unit's weights are the classes' biases.
    work.chances.resize(state.classes.size())
    for label in range(<int>state.classes.size()):
        work.chances[label] = dot(layers[<int>CLASSES].weights.row(label), work.units)
    to_chances(state, work.chances.data(), work.chances.data())
    return True


cdef int _backward(
    Layer* layers, const State* state, const Pass* work, const uint64_t* labels
) except -1 nogil:
    """Take one step on the log-loss of the object that had the forward pass."""
    cdef int label, unit, place, count = work.inputs.size()
    if count == 0 or not _has_error(work, labels):
        return 0
    cdef float error, step, spread, mean_square = dot(work.units, work.units) / UNITS
    cdef float slopes[UNITS]  # of the loss, by unit
    cdef float* weights
    cdef bint is_new
    cdef Input input
    memset(slopes, 0, sizeof(slopes))
    for label in range(<int>state.classes.size()):
        error = work.chances[label] - has(labels, label)
        if fabs(error) >= LEAST_ERROR:
            weights = _weights_to_change(layers, state, CLASSES, label, CLASS_SPREAD)
            add_multiple(slopes, weights, error)
            step = _step(&layers[<int>CLASSES], label, error, mean_square)
            add_multiple(weights, work.units, step)
    for unit in range(UNITS):
        slopes[unit] = slopes[unit] if work.units[unit] > 0 else 0
    slopes[0] = 0
    mean_square, spread = dot(slopes, slopes) / UNITS, INPUT_SPREAD / sqrtf(count)
    for place in range(count):
        input = work.inputs[place]
        is_new = _is_new_category(layers, input)
        weights = _weights_to_change(layers, state, input.layer, input.row, spread)
        if is_new:
            add_multiple(weights, work.weights[place], 1)
        step = _step(&layers[input.layer], input.row, work.scales[place], mean_square)
        add_multiple(weights, slopes, step)
    return 0


cdef inline bint _has_error(const Pass* work, const uint64_t* labels) noexcept nogil:
    cdef size_t label
    for label in range(work.chances.size()):
        if fabs(work.chances[label] - has(labels, label)) >= LEAST_ERROR:
            return True
    return False


cdef inline float* _weights_to_change(
    Layer* layers, const State* state, int layer, int row, float spread
) except NULL nogil:
    """A row is zero until its first step, so that a new feature or class says nothing.

    It then starts at random, from -`spread` to `spread`, or all units would learn the same.
    """
    cdef float* weights = layers[layer].weights.edit(row)
    cdef uint64_t seed
    cdef int unit
    if layers[layer].squares.row(row)[0] == 0:
        seed = mix(mix(state.options.seed, layer), row)
        for unit in range(UNITS):
            weights[unit] = spread * (<int>(mix(seed, unit) >> 48) / <float>32768 - 1)
    return weights


cdef inline float _step(Layer* layer, int row, float scale, float mean_square) except? -1 nogil:
    """A row's gradient is `scale` times some vector. Return the multiple of that to add."""
    cdef float* squares = layer.squares.edit(row)
    squares[0] = max(SQUARES_START, squares[0]) + scale * scale * mean_square
    return -RATE * scale / sqrtf(squares[0])
