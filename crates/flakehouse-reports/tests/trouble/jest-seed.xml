<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="1" failures="0" errors="0" time="0.528">
  <testsuite name="undefined" errors="0" failures="0" skipped="0" timestamp="2026-12-30T11:15:32" time="0.332" tests="1">
    <testcase classname=" total is never negative (with seed=-1654907208)" name=" total is never negative (with seed=-1654907208)" time="0.02">
    </testcase>
  </testsuite>
</testsuites>