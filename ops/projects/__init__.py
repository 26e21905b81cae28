"""The loader of CANN operator projects: a folder with `op_host` and `op_kernel`, unmodified."""

from tilewright.ops.projects.definition import Definition
from tilewright.ops.projects.loading import definition_of, load_project, load_project_ops

__all__ = ["Definition", "definition_of", "load_project", "load_project_ops"]
