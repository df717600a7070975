import re

from opsconsole.config import Config
from tests.stack import CHECKOUT


def test_the_compose_file_passes_every_setting_on():
    settings = {field.validation_alias or f"OPSCONSOLE_{name.upper()}" for name, field in Config.model_fields.items()}
    passed = set(re.findall(r"^ +([A-Z_]+):", (CHECKOUT / "compose.yaml").read_text(), re.MULTILINE))
    assert settings - passed == {"OPSCONSOLE_HOME"}  # the image's own
