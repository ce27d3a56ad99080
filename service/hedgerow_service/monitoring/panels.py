"""What each panel of the page shows of a model. Replies stay small however large the model is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.explain.regions import memberships
from hedgerow.limits import EVENTS_KEPT
from hedgerow.lists import MEANING, VECTOR_PREFIX
from hedgerow.names import canonical
from hedgerow.reports import ClassStats, Complex, Concept, Event, Suspect, TreeNode
from hedgerow.settings import Strategy
from hedgerow.times import iso_text
from hedgerow.view import View
from hedgerow_service.host.reads import Proceed
from hedgerow_service.monitoring.headline import REASONS, headline, rule_verdict
from hedgerow_service.monitoring.history import chart
from hedgerow_service.monitoring.rule_search import RuleSearch
from hedgerow_service.monitoring.stability import CAUSES, PRESENT_RULES, assess, class_degradation
from hedgerow_service.results import Pending

Json = dict[str, Any]
Query = Mapping[str, str]

EVENTS_JUDGED = 100
CHANGES_SHOWN = 30
RULES_SHOWN = 20
CATEGORIES_SUGGESTED = 50
TREE_LEVELS = 4
TREE_NODES = 24
CLASS_KEYS = 9
CLUES_REVIEWED = 4


def state(view: View) -> str:
    """Other events than drift alarms only add to the summary, and are costly to word."""
    return assess(view.stats(), view.events(cause="drift")).state


def overview(view: View, query: Query, proceed: Proceed) -> Json:
    stats, events = view.stats(), _notable_events(view)
    stability = assess(stats, events)
    proceed()
    alarms = [event for event in events if event.cause == "drift"]
    limit = CHANGES_SHOWN * _page_asked(query)
    if query.get("changes") == "drift":
        changes, kept = alarms[-limit:], len(alarms)
        total = stats.totals.drift_alarms
    else:
        older = limit > EVENTS_JUDGED
        changes = view.events(max(0, view.last_event - limit)) if older else events[-limit:]
        kept, total = min(view.last_event, EVENTS_KEPT), view.last_event
    return {
        "state": stability.state,
        "summary": stability.summary,
        "culprit": stability.event and _culprit(view, stability.event),
        "multilabel": view.settings.multilabel,
        "learned": stats.totals.learned,
        "window_rows": stats.window_rows,
        "features": stats.features,
        "totals": stats.totals.shares,
        "recent": stats.recent.shares,
        "recent_objects": stats.recent.learned,
        "promised": 1 - stats.conformal_alpha,
        "promised_alpha": stats.promised_alpha,
        "automation": list(map(asdict, stats.automation)),
        "confusions": list(map(asdict, stats.confusions)),
        "overrides": list(map(asdict, stats.overrides)),
        "causes": CAUSES,
        "classes": [_class(one) for one in stats.classes],
        "chart": chart(stats, alarms, query.get("axis") == "time", query.get("span") == "long"),
        "changes": [_change(event) for event in reversed(changes)],
        "changes_kept": kept,
        "changes_total": total,
        "page": _page_asked(query),
    }


def _page_asked(query: Query) -> int:
    return max(1, int(query["page"][:9])) if query.get("page", "").isdecimal() else 1


def _notable_events(view: View) -> list[Event]:
    cut = max(0, view.last_event - EVENTS_JUDGED)
    return [alarm for alarm in view.events(cause="drift") if alarm.number <= cut] + view.events(cut)


def _culprit(view: View, event: Event) -> Json:
    """The change behind the verdict, and its class's rules now: it has learned more since."""
    if (name := event.class_name) not in view.classes:  # An update has dropped it.
        return _change(event) | {"present": [], "rules": 0}
    concept = view.concept_slice(name, 0, PRESENT_RULES)
    present = [_rule(concept, one) for one in concept.complexes]
    return _change(event) | {"present": present, "rules": view.complex_count(name)}


def _change(event: Event) -> Json:
    return asdict(event) | {"at": event.at.unix_ms}


def _class(one: ClassStats) -> Json:
    return {
        "name": one.name,
        "learned": one.learned,
        "rules": one.complexes,
        "exceptions": one.exceptions,
        "leaves": one.leaves,
        "depth": one.depth,
        "rebuilds": {cause: rebuilds.count for cause, rebuilds in one.rebuilds.items()},
        "idle_attempts": one.idle_attempts,
        "quality": asdict(one.quality),
        "degraded": class_degradation(one),
    }


def rules(view: View, query: Query, proceed: Proceed) -> Json:
    """A page of the rules that the search finds, best supported first."""
    search = RuleSearch(query.get("search", ""))
    names = [query["class"]] if query.get("class") else view.classes
    asked = _page_asked(query)
    total, concepts = sum(map(view.complex_count, names)), []
    for name in names:
        proceed()
        # Without a search, only each class's largest rules can be on the page.
        concepts.append(
            view.concept_slice(name, 0, total if search.patterns else asked * RULES_SHOWN)
        )
    found = [(c, one) for c in concepts for one in c.complexes if search.matches(c, one)]
    found.sort(key=lambda pair: -pair[1].support)
    count = len(found) if search.patterns else total
    pages = max(1, -(-count // RULES_SHOWN))
    page = min(asked, pages)
    shown = found[(page - 1) * RULES_SHOWN : page * RULES_SHOWN]
    named = {query.get("class"), *(concept.name for concept, _ in shown)}
    return {
        "total": total,
        "found": count,
        "page": page,
        "pages": pages,
        "rules": [_rule(*pair) for pair in shown],
        "without_rules": [concept.name for concept in concepts if not concept.complexes],
        "words": [[c.name, c.words] for c in concepts if c.words and c.name in named],
    }


def _rule(concept: Concept, one: Complex) -> Json:
    lists = [(part, part.one_of or part.none_of) for part in one.region]
    return {
        "class_name": concept.name,
        "conditions": [part.text for part in one.region],
        "cut_lists": [
            [part.feature, its] for part, its in lists if ", ".join(its) not in part.text
        ],
        "support": one.support,
        "share": one.support / concept.rows,
        "exceptions": one.exceptions,
        "p_value": one.p_value,
    }


def tree(view: View, query: Query, proceed: Proceed) -> Json:
    """The busiest nodes below `path`, which counts children from the root, as in "0.1.1"."""
    node = view.class_tree(query["class"]) if query.get("class") else view.concept_tree()
    proceed()
    trail = []
    for step in query.get("path", "").split("."):
        # Learning may have cut the path short since the page drew it.
        if step not in map(str, range(len(node.children))):
            break
        node = node.children[int(step)]
        trail.append(node.branch)
    return {"trail": trail, "root": _node(node, _opened(node))}


def _opened(root: TreeNode) -> set[int]:
    opened, shown, frontier = set[int](), 1, [(0, root)]
    while frontier and shown < TREE_NODES:
        busiest = max(range(len(frontier)), key=lambda place: frontier[place][1].rows)
        level, node = frontier.pop(busiest)
        opened.add(id(node))
        shown += len(node.children)
        if level + 1 < TREE_LEVELS:
            frontier += [(level + 1, child) for child in node.children if child.children]
    return opened


def _node(node: TreeNode, opened: set[int]) -> Json:
    is_open = id(node) in opened
    return {
        "branch": node.branch,
        "label": node.label,
        "rows": node.rows,
        "members": node.members,
        "children": [_node(child, opened) for child in node.children] if is_open else [],
        "hidden_leaves": _leaves(node.children) if not is_open else 0,
    }


def _leaves(nodes: Sequence[TreeNode]) -> int:
    return sum(_leaves(node.children) if node.children else 1 for node in nodes)


def form(view: View, _query: Query, _proceed: Proceed) -> Json:
    settings = view.settings
    strategies = [s for s in Strategy if not (s == Strategy.ADT and settings.multilabel)]
    return {
        "alpha": settings.alpha,
        "strategy": settings.strategy,
        "strategies": [strategy.name.lower() for strategy in strategies],
        "features": [
            vars(feature) | {"categories": feature.categories[:CATEGORIES_SUGGESTED]}
            for feature in view.features
            if feature.name != MEANING
        ],
    }


def answer(view: View, question: Json) -> Json:
    if not isinstance(question.get("features"), dict):
        raise InputError('send a JSON object such as {"features": {"amount": 950}}')
    given = view.classify_one(
        question["features"], question.get("alpha"), question.get("strategy"), explain=True
    )
    marks = [
        asdict(mark)
        | {
            "reason": REASONS.get(mark.reason, ""),
            "rule_verdict": mark.explanation and rule_verdict(mark.explanation),
        }
        for mark in given.marks.values()
    ]
    return asdict(given) | {"marks": marks, "headline": headline(given)._asdict()}


def review(view: View, waiting: Sequence[Pending], proceed: Proceed) -> Json:
    """Objects that wait for a label, each with the model's present answer."""
    answers, objects = view.classify(Batch.from_objects([one.features for one in waiting])), []
    for row, one in enumerate(waiting):
        proceed()
        given = answers.answer(row, explain=True)
        ranked = answers.likeliest(row)[:CLASS_KEYS]
        objects.append(
            {
                "id": one.id,
                "at": one.classified_unix_ms,
                "served": one.best,
                "values": _values(one.features),
                "best": given.best,
                "classes": given.classes,
                "likeliest": [view.classes[label] for label in ranked],
                "headline": headline(given)._asdict(),
                "clues": [asdict(clue) for clue in given.clues[:CLUES_REVIEWED]],
            }
        )
    return {"objects": objects, "classes": view.classes, "multilabel": view.settings.multilabel}


def suspects(view: View, found: Sequence[Suspect]) -> Json:
    """Each with its row's values and classes."""
    live = view.frozen.live_rows()[0].tolist()
    slot_of = dict(zip(view.frozen.ids_at(live), live, strict=True))
    slots = [slot_of[one.id] for one in found]
    times = {one.name for one in view.features if one.kind == "time"}
    rows = zip(found, view.frozen.objects_at(slots), memberships(view.frozen, slots), strict=True)
    listed = [
        asdict(one)
        | {
            "values": _values(features, times),
            "classes": [view.classes[label] for label in has.nonzero()[0]],
        }
        for one, features, has in rows
    ]
    return {"suspects": listed, "classes": view.classes, "multilabel": view.settings.multilabel}


def _values(features: Mapping[str, Any], times: Collection[str] = ()) -> list[tuple[str, str]]:
    """They go as text, because JavaScript would round a long integer."""

    def text(name: str, value: Any) -> str:
        if isinstance(value, str):
            return value
        return iso_text(value) if name in times else canonical(value)

    shown = [(name, text(name, value)) for name, value in sorted(features.items())]
    return [(name, its) for name, its in shown if not its.startswith(VECTOR_PREFIX)]
