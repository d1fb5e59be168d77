<?xml version="1.0" encoding="UTF-8"?>
<testsuite tests="2" skipped="0" errors="0" failures="0" id="0" name="shop" time="0.000364">
<testcase assertions="1" name="totals" time="0.000128">
</testcase>
<testcase assertions="1" name="rounds" time="0.000115">
<failure message="failure" type="assertion error"><![CDATA[
ASSERTION FAILURE:
- file   : bt.cpp
- line   : 4
- message: check 1 == 2 has failed [1 != 2]

]]></failure></testcase>
<testcase assertions="0" name="warns" time="0.000104">
<system-out><![CDATA[WARNING:
- file   : bt.cpp
- line   : 5
- message: condition 1 == 2 is not satisfied

]]></system-out>
</testcase>
</testsuite>