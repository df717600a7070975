"""The arguments of an ordinary call of create_task."""

from tests.office import GROUP

NUMBER = "SZL-2026-1842"
TASK = {"contract": NUMBER, "title": "Yenileme kararını değerlendir", "group": GROUP}
