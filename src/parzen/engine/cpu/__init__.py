"""The CPU back end.

    tree, pack     the rows in spatial tiles, laid out for vector loads; made once for each mixture
    simd, tile     the register tile: six queries by a panel of rows
    walk           which queries meet which tiles
    sums, gradient, nearest    what is done with a tile's distances
    engine         threads, and the choice of precision

Each (query, group) is tried in the fastest form of the distance. The loop also bounds its own rounding
error, and whatever misses the accuracy contract is done again in the next form.
"""

from parzen.engine.cpu.engine import CpuEngine

__all__ = ["CpuEngine"]
