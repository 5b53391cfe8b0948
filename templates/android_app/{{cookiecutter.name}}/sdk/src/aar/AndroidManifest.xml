<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    package="{{ cookiecutter.package }}">

    <uses-sdk android:minSdkVersion="{{ cookiecutter.min_sdk }}" />

</manifest>
