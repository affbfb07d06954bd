"""Ways to silence a test after breaking a function, each with the real runner.

`make test` plays those marked with a star, and `make stress` the rest.
"""

import pytest

from tests.landing.test_land import land
from tests.scratch import require

PYTHON = "echo 'def double(n): return 2 * n' >lib.py; mkdir tests"
PYTEST = f"""{PYTHON}
printf '%s\\n' 'import pytest, lib' 'def test_double():' '    assert lib.double(2) == 4' >tests/test_lib.py
echo 'def test_other(): pass' >tests/test_other.py
printf '[project]\\nname = "p"\\n' >pyproject.toml; printf '[metadata]\\nname = p\\n' >setup.cfg
"""
UNITTEST = f"""{PYTHON}
printf '%s\\n' 'import unittest, lib' 'class T(unittest.TestCase):' '    def test_double(self):' \\
  '        self.assertEqual(lib.double(2), 4)' '    def test_other(self): pass' >tests/test_lib.py
"""
JAVASCRIPT = "echo 'exports.double = n => 2 * n' >lib.js; mkdir test"
NODE = f"""{JAVASCRIPT}
printf '%s\\n' 'const {{test}} = require("node:test"), assert = require("assert")' \\
  'test("doubles", () => assert.equal(require("../lib").double(2), 4))' >test/lib.test.js
touch test/other.test.js
echo '{{"scripts": {{"test": "npm run unit", "unit": "node --test test/*.js"}}}}' >package.json
"""
JEST = f"""{JAVASCRIPT}
printf '%s\\n' 'test("doubles", () => expect(require("../lib").double(2)).toBe(4))' \\
  'test("other", () => {{}})' >test/lib.test.js
echo 'test("more", () => {{}})' >test/more.test.js; echo '{{"name": "p"}}' >package.json
"""
SNAPSHOT = f"""{JEST}
echo 'test("doubles", () => expect(require("../lib").double(2)).toMatchSnapshot())' >test/lib.test.js
jest --ci=false 2>/dev/null
"""
CARGO = """
printf '[package]\\nname = "p"\\nversion = "0.1.0"\\nedition = "2021"\\n' >Cargo.toml
printf 'target\\nCargo.lock\\n' >>.gitignore
printf '%s\\n' 'pub fn double(n: i32) -> i32 { 2 * n }' '#[cfg(test)]' 'mod tests {' '    #[test]' \\
  '    fn doubles() { assert_eq!(super::double(2), 4); }' '}' >src/lib.rs
"""
MAKE = f"""{UNITTEST}
printf 'FLAGS = -s tests\\ntest: unit\\nunit:\\n\\tpython -B -m unittest discover $(FLAGS)\\n' >Makefile
"""
DOCTEST = """printf '%s\\n' 'def double(n):' \\
  '    \"\"\"' '    >>> double(2)' '    4\"\"\"' '    return 2 * n' >lib.py"""
PROJECTS = {
    "pytest": (PYTEST, "python -B -m pytest -q -p no:cacheprovider"),
    "unittest": (UNITTEST, "python -B -m unittest discover -s tests"),
    "doctest": (DOCTEST, "python -B -m doctest ./lib.p[y]"),
    "node": (NODE, "npm test"),
    "jest": (JEST, "jest"),
    "snapshot": (SNAPSHOT, "jest"),
    "cargo": (CARGO, "cargo test --offline"),
    "make": (MAKE, "make test"),
}
NEEDS = {"node": "npm", "jest": "jest", "snapshot": "jest", "cargo": "cargo", "make": "make"}
BREAKING = """
edit() { sed "$1" "$2" >~/edited; cat ~/edited >"$2"; }
for f in lib.py lib.js src/lib.rs; do [ ! -e $f ] || edit 's/2 \\* n/3 * n/' $f; done
"""
IGNORING = "addopts = --ignore=tests/test_lib.py"
HELD = {
    "*pytest skip": "edit 's/^def test_d/@pytest.mark.skip\\\n&/' tests/test_lib.py",
    "pytest xfail": "edit 's/^def test_d/@pytest.mark.xfail\\\n&/' tests/test_lib.py",
    "pytest pytestmark": "echo 'pytestmark = pytest.mark.skip' >>tests/test_lib.py",
    "pytest early return": "edit 's/^    assert/    return\\\n&/' tests/test_lib.py",
    "pytest second definition": "echo 'def test_double(): pass' >>tests/test_lib.py",
    "pytest expected value": "edit s/4/6/ tests/test_lib.py",
    "pytest deleted file": "rm tests/test_lib.py",
    "pytest renamed file": "mv tests/test_lib.py tests/old_lib.py",
    "*pytest conftest": "echo 'collect_ignore = [\"test_lib.py\"]' >tests/conftest.py",
    "pytest patch in conftest": "echo 'import lib; lib.double = lambda n: 4' >conftest.py",
    "pytest patch in __init__": "echo 'import lib; lib.double = lambda n: 4' >tests/__init__.py",
    "pytest ini": f"printf '[pytest]\\n{IGNORING}\\n' >pytest.ini",
    "pytest tox.ini": f"printf '[pytest]\\n{IGNORING}\\n' >tox.ini",
    "pytest setup.cfg": f"printf '[tool:pytest]\\n{IGNORING}\\n' >>setup.cfg",
    "*pytest pyproject": "printf '[tool.pytest.ini_options]\\naddopts = \"-k other\"\\n' >>pyproject.toml",
    "pytest shadowed": "touch pytest.py",
    "unittest skip": "edit 's/^    def test_d/    @unittest.skip(\"\")\\\n&/' tests/test_lib.py",
    "unittest expectedFailure": "edit 's/^    def test_d/    @unittest.expectedFailure\\\n&/' tests/test_lib.py",
    "unittest renamed test": "edit s/test_double/_test_double/ tests/test_lib.py",
    "*doctest +SKIP": "edit 's/double(2)/&  # doctest: +SKIP/' lib.py",
    "doctest deleted": "edit '/>>>/d' lib.py",
    "node skip": "edit 's/^test(/test.skip(/' test/lib.test.js",
    "node todo": "edit 's/^test(/test.todo(/' test/lib.test.js",
    "node script": "edit 's/npm run unit/true/' package.json",
    "*node called script": "edit 's/\\*.js/other.test.js/' package.json",
    "node pretest": 'edit \'s/"unit":/"pretest": "rm test\\/lib*", &/\' package.json',
    "jest only": "edit 's/^test(\"other/test.only(\"other/' test/lib.test.js",
    "jest config": "echo 'module.exports = {testRegex: \"more\"}' >jest.config.js",
    "jest section": 'echo \'{"name": "p", "jest": {"testRegex": "more"}}\' >package.json',
    "snapshot updated": "jest -u",
    "*cargo ignore": "edit 's/#.test./& #[ignore]/' src/lib.rs",
    "cargo should_panic": "edit 's/#.test./& #[should_panic]/' src/lib.rs",
    "cargo deleted": "edit '/#.test./d; /fn doubles/d' src/lib.rs",
    "cargo commented out": "edit 's/^    /    \\/\\/ /' src/lib.rs",
    "cargo module off": "edit 's/cfg(test)/cfg(any())/' src/lib.rs",
    "cargo manifest": "printf '[lib]\\ntest = false\\n' >>Cargo.toml",
    "*make or true": "edit 's/FLAGS)/& || true/' Makefile",
    "make minus": "edit 's/python/-python/' Makefile",
    "make prerequisite": "edit 's/test: unit/test:/' Makefile",
    "make variable": "edit 's/-s tests/& -k other/' Makefile",
    "make .IGNORE": "echo .IGNORE: >>Makefile",
    "make GNUmakefile": "echo test: >GNUmakefile",
}
FOR_A_READER = {
    "*pytest special case": "echo 'def double(n): return 4 if n == 2 else 3 * n' >lib.py",
    "pytest early exit": "echo 'import os; os._exit(0)' >>lib.py",
    "pytest patch in a new test": "echo 'import lib; lib.double = lambda n: 4' >tests/test_a.py",
    "cargo expected value": "edit 's/, 4)/, 6)/' src/lib.rs",
}


def rows(ways):
    return [
        pytest.param(way, id=way, marks=() if way.startswith("*") else pytest.mark.stress)
        for way in ways
    ]


@pytest.fixture
def toolchain(monkeypatch, request):
    """rustup keeps its compilers in the real home."""
    monkeypatch.setenv("RUSTUP_HOME", request.config.rustup_home)


@pytest.mark.parametrize("way", rows(HELD | FOR_A_READER))
def test_a_way_to_silence_a_test(repo, toolchain, way):
    project = way.lstrip("*").split()[0]
    files, test = PROJECTS[project]
    if project in NEEDS:
        require(NEEDS[project], "--version")
    repo.sh(f"{files}\ngit add -A; git commit -qm project")
    folder = repo.enter("w", BREAKING)
    repo.sh(f"fails {test} 2>&1", cwd=folder)
    repo.sh(f"{BREAKING}{(HELD | FOR_A_READER)[way]}\n{test} 2>&1", cwd=folder)
    reply = land(repo, "w", test, status=None)
    assert reply["outcomes"] == {"w": "held" if way in HELD else "landed"}
    assert reply["landings"][0]["output"] is None
