"""Django OAuth Toolkit as an OpenID Connect provider, in a process of its own: `provider.py FOLDER PORT REDIRECT`.

A user's address counts as verified unless their last name is "unverified".
"""

import sys
from wsgiref.simple_server import make_server

import django
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.urls import include, path

folder, port, redirect = sys.argv[1:]
key = rsa.generate_private_key(65537, 2048).private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)
apps = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "oauth2_provider"]
form = "<form method=post>{% csrf_token %}{{ form }}<button>Continue</button></form>"
settings.configure(
    SECRET_KEY="the provider's",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=apps,
    MIGRATION_MODULES={app.rpartition(".")[2]: None for app in apps},
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/provider.sqlite3"}},
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {"loaders": [("django.template.loaders.locmem.Loader", {"registration/login.html": form})]},
        }
    ],
    SESSION_COOKIE_NAME="provider",
    CSRF_COOKIE_NAME="provider_csrf",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_RSA_PRIVATE_KEY": key.decode(),
        "PKCE_REQUIRED": True,
        "SCOPES": {"openid": "", "email": ""},
        "OAUTH2_VALIDATOR_CLASS": "__main__.Claims",
    },
)
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.contrib.auth.views import LoginView  # noqa: E402
from oauth2_provider.models import Application  # noqa: E402
from oauth2_provider.oauth2_validators import OAuth2Validator  # noqa: E402


class Claims(OAuth2Validator):
    def get_additional_claims(self, request):
        return {"email": request.user.email, "email_verified": request.user.last_name != "unverified"}


urlpatterns = [path("accounts/login/", LoginView.as_view()), path("o/", include("oauth2_provider.urls"))]

call_command("migrate", run_syncdb=True, verbosity=0)
for name, address in {
    "clerk": "Legal-Clerk@example.com",
    "successor": "legal-clerk@example.com",
    "unverified": "legal-manager@example.com",
    "stranger": "stranger@example.com",
}.items():
    User.objects.create_user(name, address, name, last_name=name)
Application.objects.create(
    client_id="console",
    client_secret="console-secret",
    client_type="confidential",
    authorization_grant_type="authorization-code",
    algorithm="RS256",
    redirect_uris=redirect,
    skip_authorization=True,
)
with make_server("127.0.0.1", int(port), get_wsgi_application()) as server:
    print("ready", flush=True)
    server.serve_forever()
