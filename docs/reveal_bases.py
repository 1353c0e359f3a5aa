#!/usr/bin/env python3
"""Copies the headers for Doxygen, line for line: reveal_bases.py FROM TO

The reference leaves out `detail`, but users call what public classes inherit from there, such as the `solve` of `Cg`.
So in the copy those base classes lie outside it.
"""

import pathlib
import re
import shutil
import sys

source, copy = map(pathlib.Path, sys.argv[1:])
headers = {path.relative_to(source): path.read_text("utf-8") for path in source.rglob("*.hpp")}
bases = "|".join({name for text in headers.values() for name in re.findall(r"public detail::(\w+)", text)})
definition = re.compile(rf"^(///.*\n)*(template .*\n(  .*\n)*)?(class|struct) ({bases}) (?s:.*?)^}};", re.MULTILINE)

shutil.rmtree(copy, ignore_errors=True)
for path, text in headers.items():
    text = text.replace("namespace spargo::detail {", "namespace spargo { namespace detail {")
    text = text.replace("}  // namespace spargo::detail", "}}")
    text = definition.sub(r"} \g<0> namespace detail {", text)
    (copy / path).parent.mkdir(parents=True, exist_ok=True)
    (copy / path).write_text(re.sub(rf"\bdetail::({bases})\b", r"\1", text), "utf-8")
