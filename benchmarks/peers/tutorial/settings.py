import os

from psycopg.conninfo import conninfo_to_dict

SECRET_KEY = "nothing here is secret"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "tutorial.urls"
INSTALLED_APPS = [*(f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions", "messages")), "tutorial"]
MIDDLEWARE = [  # what a new project has
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
server = conninfo_to_dict(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": server.pop("dbname"), "CONN_MAX_AGE": None}
    | {name.upper(): value for name, value in server.items()}
}

CELERY_BROKER_URL = os.environ["REDIS_URL"]
CELERY_DB_REUSE_MAX = 10_000
CELERY_IMPORTS = ["tutorial.urls"]
CELERY_TASK_ACKS_LATE = CELERY_TASK_IGNORE_RESULT = True
