<?xml version="1.0" encoding="utf-8"?>
<resources>
    <color name="page">#F3F5F9</color>
    <color name="card">#FFFFFF</color>
    <color name="text">#191C22</color>
    <color name="faint">#5A6170</color>
    <color name="line">#DDE1E9</color>
    <color name="accent">#2A56C6</color>
    <color name="on_accent">#FFFFFF</color>
    <color name="good">#14713D</color>
    <color name="bad">#B3261E</color>
    <color name="doubtful">#8A5A00</color>
    <color name="icon">#2A56C6</color>
</resources>
