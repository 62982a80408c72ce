"""The CPU back end.

    tree, pack     the rows in spatial tiles, laid out for vector loads; made once for each mixture
    tile           the register tile, six queries by a panel of rows, written in simd and vectors
    left_out       which of a tile's rows a query leaves out
    walk           which queries meet which tiles
    sums           what is done with a tile's distances; so are gradient and nearest
    units, blocks  a basis laid out for vector loads, and the loops over its kernel blocks
    grid, bins     wide Gaussians in few features, and exact sums for the queries that a grid cannot answer
    engine         threads, and the choice of precision

Each (query, class) is tried in the fastest form of the distance. The loop also bounds its own rounding
error, and whatever misses the accuracy contract is done again in the next form.
"""

from parzen.engine.cpu.engine import CpuEngine

__all__ = ["CpuEngine"]
