<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="1" skipped="0" tests="2" time="0.056" timestamp="2026-12-30T11:15:20.065290+00:00" hostname="ci"><testcase classname="test_teardown" name="test_reserves_stock" time="0.001"><failure message="AssertionError: stock service timed out&#10;assert False">db = None

&gt;   def test_reserves_stock(db): assert False, "stock service timed out"
                                 ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   AssertionError: stock service timed out
E   assert False

test_teardown.py:6: AssertionError</failure></testcase><testcase classname="test_teardown" name="test_reserves_stock" time="0.000"><error message="failed on teardown with &quot;RuntimeError: database left dirty&quot;">@pytest.fixture
    def db():
        yield
&gt;       raise RuntimeError("database left dirty")
E       RuntimeError: database left dirty

test_teardown.py:5: RuntimeError</error></testcase></testsuite></testsuites>