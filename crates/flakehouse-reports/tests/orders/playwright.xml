<testsuites id="" name="" tests="6" failures="0" skipped="0" errors="1" time="2.8966309999999997">
<testsuite name="x.spec.js" timestamp="2026-12-31T11:54:41.811Z" hostname="" tests="6" failures="0" skipped="0" time="0.268" errors="1">
<testcase name="ta" classname="x.spec.js" time="0.054">
<system-out>
<![CDATA[printed by TA
]]>
</system-out>
</testcase>
<testcase name="tc" classname="x.spec.js" time="0.001">
<system-out>
<![CDATA[printed by TC

[[ATTACHMENT|../test-results/x-tc/error-context.md]]
]]>
</system-out>
<error message="boom" type="Error">
<![CDATA[  x.spec.js:1:108 › tc ─────────────────────────────────────────────────────────────────────────────

    Error: boom

    > 1 | const {test}=require('@playwright/test'),fs=require('fs'); for (const n of 'ta tc tb tf td te'.split(' ')) test(n,async()=>{fs.appendFileSync('ran.txt',n+'\n'); console.log('printed by '+n.toUpperCase()); if(n=='tc') throw new Error('boom'); await new Promise(r=>setTimeout(r,50))})
        |                                                                                                                                                                                                                                    ^
      2 |
        at /home/ci/shop/pw/x.spec.js:1:228

    Error Context: ../test-results/x-tc/error-context.md
]]>
</error>
</testcase>
<testcase name="tb" classname="x.spec.js" time="0.057">
<system-out>
<![CDATA[printed by TB
]]>
</system-out>
</testcase>
<testcase name="tf" classname="x.spec.js" time="0.051">
<system-out>
<![CDATA[printed by TF
]]>
</system-out>
</testcase>
<testcase name="td" classname="x.spec.js" time="0.051">
<system-out>
<![CDATA[printed by TD
]]>
</system-out>
</testcase>
<testcase name="te" classname="x.spec.js" time="0.054">
<system-out>
<![CDATA[printed by TE
]]>
</system-out>
</testcase>
</testsuite>
</testsuites>