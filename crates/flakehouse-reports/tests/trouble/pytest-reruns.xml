<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="2" failures="6" skipped="0" tests="24" time="0.364" timestamp="2026-12-26T21:06:21.183535+00:00" hostname="runner"><testcase classname="tests.test_a" name="test_teardown_once" time="0.001" /><testcase classname="tests.test_a" name="test_teardown_once" time="0.005" /><testcase classname="tests.test_a" name="test_teardown_always" time="0.001" /><testcase classname="tests.test_a" name="test_teardown_always" time="0.001"><error message="failed on teardown with &quot;OSError: socket still open&quot;">@pytest.fixture
    def bad_end():
        yield
&gt;       raise OSError('socket still open')
E       OSError: socket still open

tests/test_a.py:12: OSError</error></testcase><testcase classname="tests.test_a" name="test_both" time="0.001" /><testcase classname="tests.test_a" name="test_both" time="0.005"><failure message="assert 0">bad_end = None

&gt;   def test_both(bad_end): assert 0
                            ^^^^^^^^
E   assert 0

tests/test_a.py:15: AssertionError</failure></testcase><testcase classname="tests.test_a" name="test_both" time="0.001"><error message="failed on teardown with &quot;OSError: socket still open&quot;">@pytest.fixture
    def bad_end():
        yield
&gt;       raise OSError('socket still open')
E       OSError: socket still open

tests/test_a.py:12: OSError</error></testcase><testcase classname="tests.test_a" name="test_ok[1]" time="0.001"><properties><property name="team" value="pay" /></properties></testcase><testcase classname="tests.test_a" name="test_sub" time="0.009"><failure message="assert 1 != 1">subtests = &lt;_pytest.subtests.Subtests object at 0x7f6edf2423d0&gt;

    def test_sub(subtests):
        for i in range(3):
&gt;           with subtests.test('row',i=i): assert i!=1
                                           ^^^^^^^^^^^
E           assert 1 != 1

tests/test_a.py:21: AssertionError</failure></testcase><testcase classname="tests.test_a" name="test_sub" time="0.011"><failure message="assert 1 != 1">subtests = &lt;_pytest.subtests.Subtests object at 0x7f6edf241710&gt;

    def test_sub(subtests):
        for i in range(3):
&gt;           with subtests.test('row',i=i): assert i!=1
                                           ^^^^^^^^^^^
E           assert 1 != 1

tests/test_a.py:21: AssertionError</failure><failure message="contains 1 failed subtest">contains 1 failed subtest</failure></testcase><testcase classname="tests.test_a" name="test_subok" time="0.004" /><testcase classname="tests.test_a" name="test_subflaky" time="0.009"><failure message="AssertionError: assert not True&#10; +  where True = first('sf')">subtests = &lt;_pytest.subtests.Subtests object at 0x7f6edf247210&gt;

    def test_subflaky(subtests):
&gt;       with subtests.test(i=1): assert not first('sf')
                                 ^^^^^^^^^^^^^^^^^^^^^^
E       AssertionError: assert not True
E        +  where True = first('sf')

tests/test_a.py:26: AssertionError</failure></testcase><testcase classname="tests.test_a" name="test_subflaky" time="0.008" /><testcase classname="tests.test_a.TestU" name="test_u" time="0.051"><failure message="AssertionError: 0 is not true">self = &lt;test_a.TestU testMethod=test_u&gt;

    def test_u(self):
        for i in range(2):
&gt;           with self.subTest(i=i): self.assertTrue(i)
                                    ^^^^^^^^^^^^^^^^^^
E           AssertionError: 0 is not true

tests/test_a.py:30: AssertionError</failure></testcase></testsuite></testsuites>