"""What a key's look-up costs, in steps of SQLite's virtual machine."""

import itertools

from support.exports import made_up_result
from support.stored import SOC, strided_copy
from tilewright.db.database import Database
from tilewright.db.served import results_in
from tilewright.db.transfer import import_results


def test_a_look_up_does_not_grow_with_the_sweeps_of_its_key(sqlite_url):
    def steps_after(sweeps):
        import_results(db, results[:sweeps])
        steps = itertools.count()
        with db.read() as connection:
            sqlite = connection.connection.driver_connection
            assert results_in(connection, [key]) == {key: [results[sweeps - 1]]}
            sqlite.set_progress_handler(lambda: next(steps) < 0, 1)
            results_in(connection, [key])
            sqlite.set_progress_handler(None, 1)
        return next(steps)

    results = [made_up_result(strided_copy(8, soc=SOC), minute=minute) for minute in range(200)]
    key = results[0].key
    with Database(sqlite_url) as db:
        assert 0 < steps_after(2) == steps_after(200)
