<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="./dt" errors="0" failures="4" tests="4" time="0.000109" timestamp="2026-12-30T11:16:27Z" doctest_version="2.4.9">
    <testcase classname="dt.cpp" name="totals" time="0" status="run"/>
    <testcase classname="dt.cpp" name="may fail" time="0.000109" status="run">
      <failure message="1 == 2" type="CHECK">
dt.cpp:4:
CHECK( 1 == 2 ) is NOT correct!
  values: CHECK( 1 == 2 )

      </failure>
    </testcase>
    <testcase classname="dt.cpp" name="should fail" time="0" status="run">
      <failure message="1 == 2" type="CHECK">
dt.cpp:5:
CHECK( 1 == 2 ) is NOT correct!
  values: CHECK( 1 == 2 )

      </failure>
    </testcase>
    <testcase classname="dt.cpp" name="expected failures" time="0" status="run">
      <failure message="1 == 2" type="CHECK">
dt.cpp:6:
CHECK( 1 == 2 ) is NOT correct!
  values: CHECK( 1 == 2 )

      </failure>
    </testcase>
    <testcase classname="dt.cpp" name="warns" time="0" status="run">
      <failure message="1 == 2" type="WARN">
dt.cpp:7:
WARN( 1 == 2 ) is NOT correct!
  values: WARN( 1 == 2 )

      </failure>
    </testcase>
  </testsuite>
</testsuites>
