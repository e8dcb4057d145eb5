"""From what the ledger keeps of a commit back to the commit. Only the code of its kind is imported."""

from bridge.commits.base import Commit, CommitPlan
from bridge.commits.done_mark import DoneMarkCommit


def commit_of(plan: CommitPlan) -> Commit:
    if plan.target is None:
        return DoneMarkCommit()
    if plan.library_table:
        from bridge.commits.library import LibraryCommit

        return LibraryCommit(plan.target, *plan.library_table)
    if plan.django:
        from bridge.commits.django import DjangoCommit

        return DjangoCommit(plan.django, plan.target_id)
    from bridge.commits.target import TargetCommit

    return TargetCommit(plan.target, plan.target_id)
