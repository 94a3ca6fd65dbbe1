from django.apps import AppConfig


class TrunklineAdminConfig(AppConfig):
    name = "trunkline_admin"
