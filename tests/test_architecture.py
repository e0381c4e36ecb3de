"""Rules about the source as a whole."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import passband as pb
from passband.designs.registry import named_designs

ROOT = Path(pb.__file__).parent
TREES = {
    ".".join(("passband", *file.relative_to(ROOT).with_suffix("").parts)): ast.parse(
        file.read_bytes()
    )
    for file in ROOT.rglob("*.py")
}


def imports(tree):
    """All of them, those inside functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{each.name}" for each in node.names))
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def test_no_files_import_each_other_in_a_circle():
    needs = {name: set(imports(tree)) & TREES.keys() for name, tree in TREES.items()}
    assert len(list(TopologicalSorter(needs).static_order())) == len(TREES)


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in tree.body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_nothing_tests_for_a_designs_name_or_class():
    classes = {base.__name__ for kind in named_designs().values() for base in kind.__mro__[:-1]}
    classes -= {"Design", "ABC"}
    found = []
    for name, tree in TREES.items():
        if name.startswith("passband.experiments"):
            continue
        for node in ast.walk(tree):
            is_class_test = (
                isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance"
            )
            if not (is_class_test or isinstance(node, ast.Compare | ast.MatchClass)):
                continue
            words = {getattr(each, "id", None) for each in ast.walk(node)}
            texts = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
            # "mean" is also a way to pool, and advice is always measured against "mlp".
            if words & classes or texts & (named_designs().keys() - {"mean", "mlp"}):
                found.append(f"{name}:{node.lineno}")
    assert found == []
