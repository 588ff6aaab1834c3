"""numba's cache is named by a checksum of the names that a file imports, so files with kernels may import no module."""

import ast
import re
from importlib.util import find_spec

from support.paths import ROOT


def test_files_with_kernels_import_only_names_from_modules_by_their_full_paths():
    files = [path for path in (ROOT / "app").rglob("*.py") if re.search("^@(kernel|inner)", path.read_text(), re.M)]
    assert len(files) > 30
    for path in files:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("wordlattice") for alias in node.names), path
            elif isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("wordlattice")):
                assert not node.level and not node.col_offset, path
                assert find_spec(node.module).submodule_search_locations is None, path
