<testsuites id="" name="" tests="1" failures="0" skipped="0" errors="1" time="0.999624">
<testsuite name="hooks.spec.js" timestamp="2026-12-30T11:15:48.512Z" hostname="api" tests="1" failures="0" skipped="0" time="0.005" errors="1">
<testcase name="reserves stock" classname="hooks.spec.js" time="0.005">
<system-out>
<![CDATA[
[[ATTACHMENT|../test-results/hooks-reserves-stock-api/error-context.md]]
]]>
</system-out>
<error message="stock service timed out" type="Error">
<![CDATA[  [api] › hooks.spec.js:3:1 › reserves stock ───────────────────────────────────────────────────────

    Error: stock service timed out

      1 | const {test,expect}=require('@playwright/test')
      2 | test.afterEach(()=>{throw new Error('database left dirty')})
    > 3 | test('reserves stock',()=>{throw new Error('stock service timed out')})
        |                                  ^
      4 |
        at /home/runner/work/shop/shop/hooks.spec.js:3:34

    Error: database left dirty

      1 | const {test,expect}=require('@playwright/test')
    > 2 | test.afterEach(()=>{throw new Error('database left dirty')})
        |                           ^
      3 | test('reserves stock',()=>{throw new Error('stock service timed out')})
      4 |
        at /home/runner/work/shop/shop/hooks.spec.js:2:27

    Error Context: test-results/hooks-reserves-stock-api/error-context.md
]]>
</error>
</testcase>
</testsuite>
</testsuites>