<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="1" errors="0" time="1.152362">
	<testsuite tests="5" failures="1" time="0.007000" name="shop" timestamp="2026-12-31T11:54:38Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="shop" name="Test_tc" time="0.000000">
			<failure message="Failed" type="">=== RUN   Test_tc&#xA;    x_test.go:3: printed by tc&#xA;    x_test.go:3: boom&#xA;--- FAIL: Test_tc (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop" name="Test_ta" time="0.000000"></testcase>
		<testcase classname="shop" name="Test_td" time="0.000000"></testcase>
		<testcase classname="shop" name="Test_tb" time="0.000000"></testcase>
		<testcase classname="shop" name="Test_tf" time="0.000000"></testcase>
	</testsuite>
</testsuites>