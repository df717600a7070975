from celery import Celery
from django.core.wsgi import get_wsgi_application

workers = Celery()
workers.config_from_object("django.conf:settings", namespace="CELERY")
app = get_wsgi_application()
