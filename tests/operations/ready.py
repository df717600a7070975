from opsconsole.operations.duplicates import key_recipes
from opsconsole.operations.models import Recipe


def ready(tool):
    """As after the first call of the office's tool, which stores its recipe and so never shares a commit."""
    kind = key_recipes.Kind.BUSINESS if tool.business_key else key_recipes.Kind.CONTENT
    Recipe.objects.create(tool=tool.name, kind=kind, names=list(tool.business_key), ready=True)
