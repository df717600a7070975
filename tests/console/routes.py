"""The name and route of each URL pattern."""


def routes(patterns, prefix="", namespace=""):
    for each in patterns:
        route = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from routes(each.url_patterns, route, namespace + (f"{each.namespace}:" if each.namespace else ""))
        else:
            yield (namespace + each.name if each.name else route), route
