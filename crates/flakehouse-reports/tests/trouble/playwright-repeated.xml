<testsuites id="" name="" tests="8" failures="1" skipped="4" errors="0" time="4.3715399999999995">
<testsuite name="a.spec.js" timestamp="2026-12-26T21:06:46.081Z" hostname="" tests="4" failures="1" skipped="2" time="0.03" errors="0">
<testcase name="one" classname="a.spec.js" time="0.023">
<properties>
<property name="issue" value="12">
</property>
</properties>
<system-out>
<![CDATA[
[[ATTACHMENT|../test-results/a-one/error-context.md]]
]]>
</system-out>
<failure message="expect(received).toBe(expected) // Object.is equality" type="expect.toBe">
<![CDATA[  a.spec.js:2:1 › one @slow @team:pay ──────────────────────────────────────────────────────────────

    Error: expect(received).toBe(expected) // Object.is equality

    Expected: 1
    Received: 0

      1 | const {test,expect}=require('@playwright/test')
    > 2 | test('one',{tag:['@slow','@team:pay'],annotation:{type:'issue',description:'12'}},()=>{expect(test.info().repeatEachIndex).toBe(1)})
        |                                                                                                                            ^
      3 | test('two',()=>{})
      4 | test.skip('sk',()=>{})
      5 | test('dyn',()=>{test.skip()})
        at /ci/shop/a.spec.js:2:124

    Error Context: ../../test-results/a-one/error-context.md
]]>
</failure>
</testcase>
<testcase name="two" classname="a.spec.js" time="0.005">
</testcase>
<testcase name="sk" classname="a.spec.js">
<properties>
<property name="skip" value="">
</property>
</properties>
<skipped>
</skipped>
</testcase>
<testcase name="dyn" classname="a.spec.js">
<properties>
<property name="skip" value="">
</property>
</properties>
<skipped>
</skipped>
</testcase>
</testsuite>
<testsuite name="a.spec.js" timestamp="2026-12-26T21:06:46.081Z" hostname="" tests="4" failures="0" skipped="2" time="0.022" errors="0">
<testcase name="one" classname="a.spec.js" time="0.012">
<properties>
<property name="issue" value="12">
</property>
</properties>
</testcase>
<testcase name="two" classname="a.spec.js" time="0.006">
</testcase>
<testcase name="sk" classname="a.spec.js">
<properties>
<property name="skip" value="">
</property>
</properties>
<skipped>
</skipped>
</testcase>
<testcase name="dyn" classname="a.spec.js">
<properties>
<property name="skip" value="">
</property>
</properties>
<skipped>
</skipped>
</testcase>
</testsuite>
</testsuites>