#include <store_kv_block/store_kv_block.cpp>
