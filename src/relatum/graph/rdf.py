"""RDF. Statements about resources are facts; statements with a literal are attributes."""

import re
from typing import Any

import pyarrow as pa

from relatum.errors import RelatumError
from relatum.graph.headers import ROLES
from relatum.graph.names import clean_name
from relatum.graph.table import Table, column_of

FORMATS = ("nt", "ttl", "nq", "trig", "rdf")
_ATTRIBUTE = ("entity", "attribute", "value", "datatype", "language")
_RANDOM_LABEL = "[0-9a-f]{20,32}"  # What the parser calls a blank node that has no label in the file.


def read_rdf(origin: str, data: bytes, extension: str, scope: str) -> Table:
    """The statements of a file. Unlabelled blank nodes are numbered in order, as `_:scope-1`."""
    try:
        import pyoxigraph as ox
    except ImportError:
        raise RelatumError(f"{origin} is RDF, which needs the rdf extra: pip install pyoxigraph.") from None

    written = {label.decode() for label in re.findall(f"_:({_RANDOM_LABEL})".encode(), data)}
    numbered: dict[str, str] = {}

    def name(term: Any) -> str:
        if isinstance(term, ox.NamedNode):
            return term.value
        if isinstance(term, ox.Triple):
            return f"<<( {' '.join(map(name, term))} )>>"
        if isinstance(term, ox.BlankNode) and re.fullmatch(_RANDOM_LABEL, term.value) and term.value not in written:
            return numbered.setdefault(term.value, f"_:{scope}-{len(numbered) + 1}")
        return str(term)

    facts, literals, has_graphs = [], [], False
    try:
        for quad in ox.parse(data, ox.RdfFormat.from_extension(extension), lenient=True):
            subject, predicate, value = name(quad.subject), quad.predicate.value, quad.object
            has_graphs |= not isinstance(quad.graph_name, ox.DefaultGraph)
            if isinstance(value, ox.Literal):
                about = clean_name(subject), clean_name(predicate)
                literals.append((*about, value.value, value.datatype.value, value.language))
            else:
                facts.append((subject, predicate, name(value)))
    except SyntaxError as error:
        place = f", line {error.lineno}" if error.lineno else ""
        raise RelatumError(
            f"{origin}{place}: not valid RDF ({error.msg}). Correct it, or name the format with --format."
        ) from None
    attributes = pa.table(
        {key: pa.array([row[at] for row in literals], pa.string()) for at, key in enumerate(_ATTRIBUTE)}
    )
    return Table(
        origin,
        [column_of([fact[at] for fact in facts]) for at in range(3)],
        ROLES if facts else None,
        lambda row: f"statement {row + 1}",
        ("Merged the named graphs into one.",) if has_graphs else (),
        attributes if literals else None,
    )
