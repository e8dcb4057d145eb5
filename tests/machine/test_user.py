import pytest

from bridge.database.engine import Database
from tests.machine.model import Command
from tests.machine.target_user import play_in_target
from tests.machine.user import User, by_hand, play


@pytest.mark.parametrize(("database", "seed"), [("sqlite", 1), ("postgres", 2)])
def test_no_sequence_of_commands_doubles_loses_or_overwrites_a_row(database, seed, request):
    assert play(request.getfixturevalue(f"{database}_url"), sequences=40, seeded=seed) >= 40


def test_nor_in_a_target_whose_workers_die_and_whose_backups_are_restored(sqlite_url):
    assert play_in_target(sqlite_url, sequences=15, seeded=1) >= 15


def test_a_forced_resume_lands_its_rest_after_an_upsert_that_was_waiting(sqlite_url):
    with by_hand():
        user = User(Database(sqlite_url), sqlite_url)
        user.make_table_and_run(True, False, Command("a.csv", ((1, 10, 1), (1, 11, 1))), "begins")
        user.run(Command("b.csv", ((2, 20, 1), (2, 21, 1), (2, 22, 1))), "is cancelled")
        user.run(Command("c.csv", ((2, 20, 2), (2, 21, 2)), mode="upsert"), "waits")
        user.resume(1, "100%", True, "waits")
        user._finish_all()
        assert sorted(user._found()) == [(1, 10, 1), (1, 11, 1), (2, 20, 2), (2, 21, 2), (2, 22, 1)]
        user.teardown()
