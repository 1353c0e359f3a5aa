#!/usr/bin/env python3
"""Fails if a public name at namespace scope has no comment. The argument is the folder of Doxygen's XML."""

import pathlib
import sys
from xml.etree import ElementTree


def declarations(folder):
    """Yields the qualified name and the element of each class and concept, and of each member of a namespace."""
    compounds = [c for file in folder.glob("*.xml") for c in ElementTree.parse(file).iter("compounddef")]
    namespaces = {c.findtext("compoundname") for c in compounds if c.get("kind") == "namespace"}
    for compound in compounds:
        name = compound.findtext("compoundname").partition("<")[0]
        if compound.get("kind") == "namespace":
            yield from ((f"{name}::{member.findtext('name')}", member) for member in compound.iter("memberdef"))
        elif name.rpartition("::")[0] in namespaces:
            yield name, compound


def has_comment(element):
    return any(element.find(f"{part}/para") is not None for part in ("briefdescription", "detaileddescription"))


public = [(name, element) for name, element in declarations(pathlib.Path(sys.argv[1])) if name.startswith("spargo::")]
if not public:
    sys.exit(f"{sys.argv[1]} has no declarations")
commented = {name for name, element in public if has_comment(element)}  # one comment may serve all overloads
missing = sorted(
    "{file}:{line}: {name} has no comment".format(name=name, **element.find("location").attrib)
    for name, element in public
    if name not in commented
)
sys.exit("\n".join(missing) or None)
