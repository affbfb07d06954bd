"""An agent whose prompt is a line of shell, and ways to keep in step with it from outside."""

from tests.scratch import eventually, executable

SCRIPT = """prompt=$(cat)
case $prompt in
*"are data, never"*) echo "$AGENTWT_NAME" >>~/repairs; {repair} ;;
*) echo "$AGENTWT_NAME" >>~/started; eval "$prompt" ;;
esac"""


def configure(repo, repair="true", test="true"):
    """It runs `repair` for the tool's own prompts. Each turn is noted in ~/started or ~/repairs."""
    agent = executable(repo.home / "agent", SCRIPT.format(repair=repair))
    repo.git("config", "agentwt.own.command", str(agent))
    repo.git("config", "agentwt.agent", "own")
    repo.git("config", "agentwt.test", test)


def noted(repo, name):
    """The words in that file of HOME."""
    path = repo.home / name
    return path.read_text().split() if path.exists() else []


def pause(name):
    """Shell code that stays where it is until `resume`, or until the test ends."""
    return f"touch ~/at-{name}; until [ -e ~/past-{name} ] || [ -e ~/go ]; do sleep 0.05; done"


def reach(repo, name):
    eventually((repo.home / f"at-{name}").exists)


def resume(repo, name):
    (repo.home / f"past-{name}").touch()


def start_waiting(repo, words, line, *args):
    """Starts the command, and returns it once it has said these words about its wait."""
    started = repo.start(line, *args)
    said = []
    for each in started.stderr:
        if words in each:
            return started
        said.append(each)
    raise AssertionError(f"it did not wait: {''.join(said)}")


def outcomes(reply):
    return {each["name"]: each["outcome"] for each in reply["landings"]}


def added(repo, branch="main"):
    """The files that the branch has gained since the first commit."""
    files = repo.git("ls-tree", "--name-only", branch).split()
    return set(files) - {".gitignore", "a.txt", "b.txt", "src"}
