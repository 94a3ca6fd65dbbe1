"""Which saved agent a folder has: in worktrees, after a move, and below another agent's folder."""

import json
import shutil
import subprocess
import time
from contextlib import chdir

import pytest

from trunkline.errors import TrunklineError
from trunkline.identity import resolve
from trunkline.identity.profiles import Profile, Profiles, profiles_path

URL = "http://phone.test"


def git(folder, *args):
    folder.mkdir(parents=True, exist_ok=True)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *author, *map(str, args)], cwd=folder, check=True, capture_output=True)


def repository(folder):
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "first")
    return folder


def bind(folder, name, harness="*"):
    folder.mkdir(parents=True, exist_ok=True)
    with Profiles.editing() as saved:
        profile = Profile(name, URL, f"tl_{name}")
        saved.profiles[profile.key] = profile
        saved.bind(folder, profile, harness)


def agent_in(folder, **options):
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        return resolve(**options).name


@pytest.fixture
def web(home):
    """A repository with an agent of its own, below the agent of the home folder."""
    bind(home, "ops")
    bind(repository(home / "web"), "web")
    return home / "web"


def test_a_worktree_has_the_bindings_of_its_repository_before_any_above_it(home, web):
    bind(web / "docs", "writer")
    bind(web, "reviewer", "codex")
    bind(home / "trees", "gardener")
    tree = home / "trees/fix"
    git(web, "worktree", "add", tree)

    assert agent_in(tree / "src") == "web"
    assert agent_in(tree / "docs") == "writer"
    assert agent_in(tree, harness="codex") == "reviewer"
    assert agent_in(home / "trees/other") == "gardener"
    bind(tree, "fixer")
    assert (agent_in(tree), agent_in(web)) == ("fixer", "web")


def test_a_repository_and_its_worktree_keep_their_agent_after_a_move(home, web):
    git(web, "worktree", "add", home / "fix")
    (home / "old").mkdir()
    moved = web.rename(home / "old/shop")

    assert agent_in(moved / "src") == "web"
    assert agent_in(home / "fix") == "web"
    git(moved, "worktree", "repair")
    assert agent_in(home / "fix") == "web"


def test_two_repositories_that_swap_places_keep_their_agents(home, web):
    bind(repository(home / "api"), "api")
    web.rename(home / "aside")
    (home / "api").rename(web)
    (home / "aside").rename(home / "api")
    assert (agent_in(web), agent_in(home / "api")) == ("api", "web")


def test_neither_a_clone_nor_a_copied_worktree_brings_an_agent_along(home, web):
    git(home, "clone", web, "clone")
    git(web, "worktree", "add", home / "fix")
    shutil.copytree(home / "fix", home / "copy")
    assert [agent_in(home / name) for name in ("fix", "clone", "copy")] == ["web", "ops", "ops"]


def test_a_renamed_folder_without_git_is_not_given_to_the_agent_above(home):
    bind(home, "ops")
    bind(home / "notes", "writer")
    time.sleep(0.02)  # file times come from a coarse clock
    moved = (home / "notes").rename(home / "book")

    with pytest.raises(TrunklineError, match="trunkline join --as writer"):
        agent_in(moved)
    assert agent_in(home / "unrelated") == "ops"
    bind(moved, "writer")
    assert agent_in(moved) == "writer"


@pytest.mark.parametrize("new_place", ["book", "old/book"])
@pytest.mark.parametrize("becomes_a_repository", [False, True])
def test_nor_is_it_after_work_in_it(home, new_place, becomes_a_repository):
    bind(home, "ops")
    bind(home / "notes", "writer")
    if becomes_a_repository:
        repository(home / "notes")
    (home / "old").mkdir()
    moved = (home / "notes").rename(home / new_place)
    (moved / "draft.txt").touch()
    bind(home / "other", "other")  # saves the file anew

    for folder in (moved, moved / "chapters"):
        with pytest.raises(TrunklineError, match="trunkline join --as writer"):
            agent_in(folder)
    assert agent_in(home / "old") == "ops"


def test_a_repository_that_was_moved_to_another_disk_is_not_given_to_the_agent_above(home, web):
    moved = shutil.copytree(web, home / "disk/web")
    (home / "site/web").mkdir(parents=True)
    shutil.rmtree(web)
    (moved / "draft.txt").touch()
    with pytest.raises(TrunklineError, match="trunkline join --as web"):
        agent_in(moved)
    assert agent_in(home / "site/web") == "ops"


def test_a_file_of_the_first_release_opens_and_its_bindings_learn_to_move(home):
    web = repository(home / "web")
    released = {
        "profiles": [{"name": name, "url": URL, "token": f"tl_{name}"} for name in ("ops", "web")],
        "folders": {str(home): {"*": "ops@phone.test"}, str(web): {"*": "web@phone.test"}},
    }
    profiles_path().parent.mkdir(parents=True)
    profiles_path().write_text(json.dumps(released))

    assert agent_in(home) == "ops"

    assert agent_in(web.rename(home / "shop")) == "web"
    assert json.loads(profiles_path().read_text()).items() >= released.items()
