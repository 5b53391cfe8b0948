<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="108dp"
    android:height="108dp"
    android:viewportWidth="108"
    android:viewportHeight="108">
    <path
        android:pathData="M40,40h28v28h-28z M48,40v-7 M60,40v-7 M48,68v7 M60,68v7 M40,48h-7 M40,60h-7 M68,48h7 M68,60h7 M47.5,54.5l4.5,4.5l8.5,-9.5"
        android:strokeColor="#FFFFFF"
        android:strokeLineCap="round"
        android:strokeLineJoin="round"
        android:strokeWidth="3.5" />
</vector>
