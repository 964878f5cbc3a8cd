"""Partitions of the axes into groups, and the rules that a learned partition must keep to."""

from dataclasses import dataclass

Partition = list[list[int]]  # groups of axes, in which each axis occurs once


def canonical(partition: Partition) -> Partition:
    """The partition in sorted order, so that equal partitions compare equal."""
    return sorted(sorted(group) for group in partition)


def each_alone(axes: int) -> Partition:
    return [[axis] for axis in range(axes)]


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """Which groups are given, and which may be learned."""

    fixed: Partition
    free: list[int]  # the axes that are in no fixed group
    largest: int  # the most axes in a learned group

    @classmethod
    def settled(cls, partition: Partition) -> "Grouping":
        """A grouping that leaves nothing to learn."""
        return cls(fixed=partition, free=[], largest=1)

    def completed(self, learned: Partition) -> Partition:
        """The fixed groups, the learned ones, and a group of one for each other axis."""
        left_over = set(self.free).difference(*learned)
        return canonical(self.fixed + learned + [[axis] for axis in left_over])

    def joined(self, partition: Partition, links: list[set[int]]) -> Partition:
        """The partition with the axes of each link in one group, as far as sizes allow."""
        learned = [set(group) for group in partition if group[0] in self.free]
        for link in links:
            touched = [group for group in learned if group & link]
            merged = link.union(*touched)
            if len(merged) <= self.largest:
                untouched = [group for group in learned if not group & link]
                learned = [merged, *untouched]
        return self.completed([sorted(group) for group in learned])
