<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Wide"
    android:paddingTop="8dp">

    <LinearLayout style="@style/Wide" android:orientation="horizontal">
        <TextView
            android:id="@+id/name"
            android:layout_width="0dp"
            android:layout_height="wrap_content"
            android:layout_weight="1"
            android:textSize="15sp" />
        <TextView
            android:id="@+id/value"
            android:layout_width="wrap_content"
            android:layout_height="wrap_content"
            android:fontFamily="sans-serif-medium"
            android:gravity="end"
            android:maxWidth="220dp"
            android:textSize="15sp" />
    </LinearLayout>

    <TextView android:id="@+id/note" style="@style/Wide.Note" android:textSize="13sp" />
</LinearLayout>
