def test_reproduces_the_paper(parzen):
    facts = parzen("demo --json").json
    right = {each["option"]: each["right"] for each in facts["results"]}
    assert 1815 <= right.pop("default") < 1860  # far more would mean that the test rows were fitted
    assert right == {"a": 1659, "b": 1810, "c": 1810, "d": 1810}
    assert all(each["accuracy"] == each["paper"] for each in facts["results"][:4])
    assert "Srinivasan" in facts["credit"]
