"""English words of grammar. A model learns from them, but they tell a reader nothing."""

FUNCTION_WORDS = frozenset(
    """
    a about after all also am an and any are as at be because been before being but by can could
    did didn do does doesn doing don for from had has hasn have haven having he her here him his how
    i if im in into is isn it its just ll me my no not of on or our re she should so some than that
    the their them then there these they this those to too up ur us ve was wasn we were what when
    where which while who why will with would you your
    """.split()  # noqa: SIM905
)
