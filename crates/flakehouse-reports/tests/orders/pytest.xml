<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="0" tests="6" time="0.428" timestamp="2026-12-31T11:54:32.102141+00:00" hostname="ci"><testcase classname="test_x" name="test_it[ta]" time="0.055"><system-out>--------------------------------- Captured Out ---------------------------------
printed by TA

</system-out></testcase><testcase classname="test_x" name="test_it[tb]" time="0.055"><system-out>--------------------------------- Captured Out ---------------------------------
printed by TB

</system-out></testcase><testcase classname="test_x" name="test_it[tc]" time="0.052"><failure message="AssertionError: assert 'c' != 'c'">n = 'tc'

    @pytest.mark.parametrize('n','ta tc tb tf td te'.split())
    def test_it(n):
&gt;       open('ran.txt','a').write(n+'\n'); print('printed by',n.upper()); print('err',file=sys.stderr); logging.warning('logged'); time.sleep(.05); assert n[1]!='c'
                                                                                                                                                        ^^^^^^^^^^^^^^^^
E       AssertionError: assert 'c' != 'c'

test_x.py:4: AssertionError</failure><system-out>--------------------------------- Captured Out ---------------------------------
printed by TC

</system-out></testcase><testcase classname="test_x" name="test_it[tf]" time="0.056"><system-out>--------------------------------- Captured Out ---------------------------------
printed by TF

</system-out></testcase><testcase classname="test_x" name="test_it[te]" time="0.051"><system-out>--------------------------------- Captured Out ---------------------------------
printed by TE

</system-out></testcase><testcase classname="test_x" name="test_it[td]" time="0.055"><system-out>--------------------------------- Captured Out ---------------------------------
printed by TD

</system-out></testcase></testsuite></testsuites>