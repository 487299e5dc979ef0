"""Adds up the counts of all sentences and keeps the commonest words."""

from collections import Counter

from stipend import Usage, report_usage, task


@task
def rank(sentences: list[dict[str, int]]) -> list[tuple[str, int]]:
    total: Counter[str] = Counter()
    for counts in sentences:
        total.update(counts)
    top = total.most_common(3)
    report_usage(Usage(input=len(total), output=len(top)))
    return top
