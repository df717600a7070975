from django.apps import AppConfig


class RetentionConfig(AppConfig):
    name = "opsconsole.retention"
    label = "maintenance"  # its tables were released under this name
