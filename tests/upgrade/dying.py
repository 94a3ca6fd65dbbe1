"""Upgrades TRUNKLINE_DB, and is killed once it has recorded a share of the new migrations: dying.py SHARE"""

import math
import os
import signal
import sys

import django

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "trunkline_site.settings"
    django.setup()
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    from trunkline_admin.storage.opening import open_database

    executor = MigrationExecutor(connection)
    left = math.ceil(float(sys.argv[1]) * len(executor.migration_plan(executor.loader.graph.leaf_nodes())))

    def die_in_time(execute, sql, *rest):
        global left
        result = execute(sql, *rest)
        left -= sql.startswith('INSERT INTO "django_migrations"')
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    with connection.execute_wrapper(die_in_time):
        open_database()
