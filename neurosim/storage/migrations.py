"""Migration of trees from older format versions to the current schema."""

from collections.abc import Callable

from neurosim.storage.codecs import Tree
from neurosim.storage.errors import require_valid
from neurosim.storage.format_1 import migrate_format_1

# MIGRATIONS[i] converts a tree of format i + 1 to format i + 2. Appending one increments the version.
MIGRATIONS: tuple[Callable[[Tree], Tree], ...] = (migrate_format_1,)
FORMAT_VERSION = 1 + len(MIGRATIONS)


def migrate_tree(tree: Tree, version: int) -> Tree:
    require_valid(version >= 1, f"there is no format {version}")
    for migrate in MIGRATIONS[version - 1 :]:
        tree = migrate(tree)
    return tree
