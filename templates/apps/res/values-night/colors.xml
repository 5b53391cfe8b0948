<?xml version="1.0" encoding="utf-8"?>
<resources>
    <color name="page">#111318</color>
    <color name="card">#1E2128</color>
    <color name="text">#E3E5EC</color>
    <color name="faint">#A4AAB8</color>
    <color name="line">#353943</color>
    <color name="accent">#AFC4FF</color>
    <color name="on_accent">#0B2A73</color>
    <color name="good">#7ADB9B</color>
    <color name="bad">#FFB4AB</color>
    <color name="doubtful">#F2C063</color>
</resources>
