<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:fitsSystemWindows="true">

    <LinearLayout style="@style/Wide" android:padding="16dp">
        <TextView style="@style/Wide.Title" android:text="@string/title" />
        <TextView style="@style/Wide.Note" android:text="@string/advice" />

        <LinearLayout style="@style/Wide.Card">
            <TextView android:id="@+id/status" style="@style/Wide.Heading" android:text="@string/starting" />
            <TextView android:id="@+id/warning" style="@style/Wide" android:textColor="@color/bad" />
            <TextView android:id="@+id/events" style="@style/Wide.Note" android:text="@string/idle" />
        </LinearLayout>
    </LinearLayout>
</ScrollView>
