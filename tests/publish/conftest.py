from publish.projects import project, rendered  # noqa: F401 (fixtures)
