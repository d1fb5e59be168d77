<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="3" failures="1" errors="0" time="0.017993072">
    <testsuite name="x.test.mjs" timestamp="2026-12-31T11:54:29.771Z" hostname="ci" tests="3" failures="1" errors="0" skipped="0" time="0.017993072">
        <testcase classname="x.test.mjs" name="cart &gt; ta" time="0.000600795">
            <system-out>
printed by TA

            </system-out>
        </testcase>
        <testcase classname="x.test.mjs" name="cart &gt; tc" time="0.009065194">
            <system-out>
printed by TC

            </system-out>
            <failure message="boom" type="Error">
Error: boom
 ❯ x.test.mjs:1:232
            </failure>
        </testcase>
        <testcase classname="x.test.mjs" name="cart &gt; tb" time="0.006829621">
            <system-out>
printed by TB

            </system-out>
        </testcase>
    </testsuite>
</testsuites>
