<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="1" failures="1" errors="0" time="0.010901506">
    <testsuite name="hooks.test.js" timestamp="2026-12-30T11:14:27.306Z" hostname="ci" tests="1" failures="1" errors="0" skipped="0" time="0.010901506">
        <testcase classname="hooks.test.js" name="cart &gt; reserves stock" time="0.008541348">
            <failure message="stock service timed out" type="Error">
Error: stock service timed out
 ❯ hooks.test.js:3:34
            </failure>
            <failure message="database left dirty" type="Error">
Error: database left dirty
 ❯ hooks.test.js:2:43
            </failure>
        </testcase>
    </testsuite>
</testsuites>
