<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="6" failures="1" errors="0" time="0.817">
  <testsuite name="cart" errors="0" failures="1" skipped="0" timestamp="2026-12-31T11:54:27" time="0.353" tests="3">
    <testcase classname="cart ta" name="cart ta" time="0.032">
    </testcase>
    <testcase classname="cart tb" name="cart tb" time="0">
    </testcase>
    <testcase classname="cart tc" name="cart tc" time="0">
      <failure>Error: boom
    at Object.&lt;anonymous&gt; (/home/ci/shop/js/jest/x.test.js:1:199)
    at Promise.finally.completed (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/home/ci/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/home/ci/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/home/ci/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/home/ci/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
  </testsuite>
  <testsuite name="cart" errors="0" failures="0" skipped="0" timestamp="2026-12-31T11:54:27" time="0.102" tests="3">
    <testcase classname="cart tf" name="cart tf" time="0.014">
    </testcase>
    <testcase classname="cart te" name="cart te" time="0.001">
    </testcase>
    <testcase classname="cart td" name="cart td" time="0.011">
    </testcase>
  </testsuite>
</testsuites>