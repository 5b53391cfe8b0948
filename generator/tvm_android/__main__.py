from tvm_android.cli import main

main()
