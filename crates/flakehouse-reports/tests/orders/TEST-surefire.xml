<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="shop.ATest" time="0.203" tests="3" errors="0" skipped="0" failures="1">
  <properties>
  </properties>
  <testcase name="ta" classname="shop.ATest" time="0.041"/>
  <testcase name="tb" classname="shop.ATest" time="0"/>
  <testcase name="tc" classname="shop.ATest" time="0.024">
    <failure message="expected null, but was:&lt;1&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected null, but was:<1>
	at shop.ATest.tc(ATest.java:4)
]]></failure>
    <system-out><![CDATA[printed by tc
]]></system-out>
  </testcase>
</testsuite>
