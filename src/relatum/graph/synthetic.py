"""A generated world of people, firms and towns, whose relations have known features. Nothing in it is real."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations, product

import numpy as np

from relatum.graph.building import build
from relatum.graph.graph import Graph
from relatum.graph.layout import DETECT
from relatum.graph.rows import rows_of
from relatum.graph.values import read_value

Triple = tuple[str, str, str]


@dataclass(frozen=True)
class Planted:
    """What holds without exception in the graph and its withheld facts together."""

    cardinality: dict[str, str]
    """Every relation's, as heads-tails: under "N-1" a head has one tail, and a tail has many heads."""
    symmetric: tuple[str, ...]
    antisymmetric: tuple[str, ...]
    inverses: tuple[tuple[str, str], ...]
    compositions: tuple[tuple[str, str, str], ...]
    """(r, s, t): `a r b` and `b s c` imply `a t c`."""
    hierarchies: tuple[str, ...]
    """Transitive, and without cycles."""


_BY_CARDINALITY = {
    "1-1": "married_to has_capital has_language",
    "1-N": "makes",
    "N-1": "lives_in citizen_of speaks works_for based_in located_in",
    "N-N": "parent_of child_of sibling_of colleague_of skilled_in uses active_in subfield_of",
}
_CARDINALITY = {name: kind for kind, names in _BY_CARDINALITY.items() for name in names.split()}
_SYMMETRIC = ("married_to", "sibling_of", "colleague_of")
PLANTED = Planted(
    cardinality=_CARDINALITY,
    symmetric=_SYMMETRIC,
    antisymmetric=tuple(name for name in _CARDINALITY if name not in _SYMMETRIC),
    inverses=(("parent_of", "child_of"),),
    compositions=(
        ("lives_in", "located_in", "citizen_of"),
        ("citizen_of", "has_language", "speaks"),
        ("works_for", "based_in", "lives_in"),
        ("works_for", "active_in", "skilled_in"),
        ("works_for", "makes", "uses"),
        ("married_to", "parent_of", "parent_of"),
    ),
    hierarchies=("subfield_of",),
)

_WITHHELD_SHARE = 0.03
_TOWNS, _FAMILIES, _FIRMS = 4, 4, 4  # Towns in a country; families and firms, of five people each, in a town.
_COUNTRIES = {
    "Aldoria": "Aldorian",
    "Brevland": "Brevish",
    "Corvania": "Corvanian",
    "Drusia": "Drusian",
    "Estmark": "Estish",
    "Faloria": "Falorese",
}
_FIELDS = {
    "science": {
        "physics": "optics acoustics mechanics magnetism",
        "biology": "botany genetics ecology zoology",
        "computing": "databases graphics robotics networks",
    },
    "arts": {
        "music": "opera jazz percussion songwriting",
        "design": "typography ceramics textiles furniture",
        "writing": "poetry drama journalism translation",
    },
}
_GIVEN = "Ada Ben Cleo Dev Elin Farid Greta Hugo Ines Jon Kira Leo Mina Noor Omar Pia Ravi Sana Theo Uma Vera Wen Yara"
_SURNAMES = ("Ash Black Bright Cold Fair Green Hart Lang Marsh North Red Win", "by croft field ley more ton well wood")
_PLACES = ("Elm Fox Glen Oak Stone Wolf", "bridge ford haven mouth")
_BRANDS = ("Ar Bel Cor Dyn El Fen Lum Nov Or Quan Sol Vel", "axa enta ico ion ora ovo umis yra")


def synthetic(seed: int = 0) -> Graph:
    """The generated graph, unsplit. It lacks the true facts that `withheld` gives."""
    graph = build("synthetic", {"train": rows_of(read_value(_world(seed)[0], DETECT), DETECT)}, given=False)
    return replace(graph, notes=("This graph is synthetic: its names and facts are generated, and none is real.",))


def withheld(seed: int = 0) -> list[Triple]:
    """The facts that are true in the generated world but left out of its graph, for a model to find."""
    return list(_world(seed)[1])


@lru_cache(maxsize=1)
def _world(seed: int) -> tuple[list[Triple], list[Triple]]:
    """The stated and the withheld facts. A split keeps every name, and withholds a fact together with its reverse."""
    rows = rows_of(read_value(_facts(np.random.default_rng(seed)), DETECT), DETECT)
    world = build("synthetic", {"train": rows}, given=False).split(seed, valid=0, test=_WITHHELD_SHARE)
    return world.triples("train"), world.triples("test")


def _facts(random: np.random.Generator) -> Iterator[Triple]:
    def drawn(choices: list[str], count: int) -> list[str]:
        return [choices[at] for at in random.permutation(len(choices))[:count]]

    def coined(starts: str, ends: str) -> list[str]:
        words = [start + end for start, end in product(starts.split(), ends.split())]
        return drawn(words, len(words))

    yield from _hierarchy()
    subjects = [fields.split() for branch in _FIELDS.values() for fields in branch.values()]
    surnames, places, brands = coined(*_SURNAMES), coined(*_PLACES), coined(*_BRANDS)
    for country, language in _COUNTRIES.items():
        towns = [places.pop() for _ in range(_TOWNS)]
        yield country, "has_capital", towns[0]
        yield country, "has_language", language
        for town in towns:
            yield town, "located_in", country
            people = []
            for surname in (surnames.pop() for _ in range(_FAMILIES)):
                family = [f"{given} {surname}" for given in drawn(_GIVEN.split(), 5)]
                yield from _family(family[:2], family[2:])
                people += family
            for person in people:
                yield from ((person, "lives_in", town), (person, "citizen_of", country), (person, "speaks", language))
            people = drawn(people, len(people))
            for at, subject in enumerate(random.permutation(len(subjects))[:_FIRMS]):
                yield from _firm(brands.pop(), town, drawn(subjects[subject], 2), people[at::_FIRMS])


def _hierarchy() -> Iterator[Triple]:
    for branch, subjects in _FIELDS.items():
        for subject, fields in subjects.items():
            yield subject, "subfield_of", branch
            yield from product(fields.split(), ["subfield_of"], [subject, branch])


def _family(parents: list[str], children: list[str]) -> Iterator[Triple]:
    yield from ((one, "married_to", other) for one, other in permutations(parents))
    yield from ((one, "sibling_of", other) for one, other in permutations(children, 2))
    yield from product(parents, ["parent_of"], children)
    yield from product(children, ["child_of"], parents)


def _firm(brand: str, town: str, fields: list[str], staff: list[str]) -> Iterator[Triple]:
    firm, goods = f"{brand} Ltd", [f"{brand} Mini", f"{brand} Pro"]
    yield firm, "based_in", town
    yield from product([firm], ["active_in"], fields)
    yield from product([firm], ["makes"], goods)
    yield from product(staff, ["works_for"], [firm])
    yield from product(staff, ["skilled_in"], fields)
    yield from product(staff, ["uses"], goods)
    yield from ((one, "colleague_of", other) for one, other in permutations(staff, 2))
