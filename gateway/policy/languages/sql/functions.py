"""The built-in functions that are known to have no effect, and the keywords that a bracket may follow."""


def _names(*texts: str) -> frozenset[str]:
    return frozenset(" ".join(texts).split())


_EVERYWHERE = """
    abs acos asin atan atan2 avg cast ceil ceiling coalesce concat concat_ws cos count cume_dist date degrees dense_rank
    exp first_value floor format lag last_value lead length ln log log10 lower ltrim max min mod nth_value ntile nullif
    octet_length percent_rank pi pow power radians rank replace round row_number rtrim sign sin sqrt substr substring
    sum tan time trim upper json_array json_object
"""
_SERVERS = """
    ascii bit_and bit_length bit_or bit_xor char_length character_length cot current_time current_timestamp extract
    greatest grouping least left localtime localtimestamp lpad md5 now position regexp_instr regexp_like regexp_replace
    regexp_substr repeat reverse right rpad stddev stddev_pop stddev_samp var_pop var_samp variance version
"""
_POSTGRES = """
    age array_agg array_append array_cat array_dims array_length array_lower array_position array_positions
    array_prepend array_remove array_replace array_to_json array_to_string array_upper bool_and bool_or btrim
    cardinality cbrt chr clock_timestamp col_description convert_from convert_to corr covar_pop covar_samp
    current_database current_schema current_schemas current_setting date_bin date_part date_trunc daterange decode div
    encode every format_type gcd gen_random_uuid generate_series generate_subscripts has_column_privilege
    has_database_privilege has_schema_privilege has_table_privilege host initcap int4range int8range isempty isfinite
    json_agg json_array_elements json_array_elements_text json_array_length json_build_array json_build_object json_each
    json_each_text json_extract_path json_extract_path_text json_object_agg json_object_keys json_strip_nulls
    json_typeof jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array
    jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path jsonb_extract_path_text jsonb_insert
    jsonb_object_agg jsonb_object_keys jsonb_path_exists jsonb_path_query jsonb_path_query_array jsonb_path_query_first
    jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_typeof justify_days justify_hours justify_interval lcm make_date
    make_interval make_time make_timestamp make_timestamptz mode num_nonnulls num_nulls numrange obj_description overlay
    percentile_cont percentile_disc pg_backend_pid pg_blocking_pids pg_column_size pg_database_size pg_encoding_to_char
    pg_get_constraintdef pg_get_expr pg_get_function_arguments pg_get_function_result pg_get_functiondef pg_get_indexdef
    pg_get_serial_sequence pg_get_triggerdef pg_get_userbyid pg_get_viewdef pg_indexes_size pg_is_in_recovery
    pg_postmaster_start_time pg_relation_size pg_size_pretty pg_table_is_visible pg_table_size pg_total_relation_size
    pg_typeof phraseto_tsquery plainto_tsquery quote_ident quote_literal quote_nullable random regexp_count regexp_match
    regexp_matches regexp_split_to_array regexp_split_to_table regr_intercept regr_r2 regr_slope row_to_json sha256
    split_part starts_with statement_timestamp string_agg string_to_array strpos timezone to_char to_date to_hex to_json
    to_jsonb to_number to_regclass to_timestamp to_tsquery to_tsvector transaction_timestamp translate trunc ts_headline
    ts_rank ts_rank_cd tsrange tstzrange unnest websearch_to_tsquery width_bucket
"""
_MYSQL = """
    adddate addtime any_value bin bin_to_uuid char charset collation connection_id conv convert convert_tz crc32 curdate
    current_date current_user curtime database date_add date_format date_sub datediff day dayname dayofmonth dayofweek
    dayofyear elt field find_in_set from_base64 from_days from_unixtime group_concat hex hour if ifnull inet_aton
    inet_ntoa instr isnull json_arrayagg json_contains json_contains_path json_extract json_keys json_length
    json_objectagg json_pretty json_quote json_search json_type json_unquote json_valid last_day lcase locate log2
    makedate maketime microsecond mid minute month monthname ord quarter quote rand schema sec_to_time second sha1 sha2
    soundex space std str_to_date strcmp subdate substring_index subtime sysdate time_format time_to_sec timediff
    timestamp timestampadd timestampdiff to_base64 to_days truncate ucase unhex unix_timestamp user utc_date utc_time
    utc_timestamp uuid uuid_to_bin week weekday weekofyear year yearweek
"""
_SQLITE = """
    bm25 char datetime glob group_concat hex highlight ifnull iif instr json json_array_length json_each json_extract
    json_group_array json_group_object json_insert json_patch json_quote json_remove json_replace json_set json_tree
    json_type json_valid julianday log2 printf quote random snippet sqlite_version strftime string_agg timediff total
    trunc typeof unhex unicode unixepoch
"""
# SQLite's pragmas that only report, whatever they are given. Each is also a table, named pragma_ and then this.
REPORTING_PRAGMAS = _names("""
    collation_list compile_options database_list foreign_key_check foreign_key_list function_list index_info index_list
    index_xinfo integrity_check module_list pragma_list quick_check table_info table_list table_xinfo
""")
# These report when they are given nothing, and otherwise change a setting.
SETTING_PRAGMAS = _names("""
    application_id auto_vacuum busy_timeout cache_size data_version encoding foreign_keys freelist_count journal_mode
    page_count page_size query_only schema_version synchronous user_version
""")
FUNCTIONS = {
    "postgres": _names(_EVERYWHERE, _SERVERS, _POSTGRES),
    "mysql": _names(_EVERYWHERE, _SERVERS, _MYSQL),
    "sqlite": _names(_EVERYWHERE, _SQLITE, *(f"pragma_{name}" for name in REPORTING_PRAGMAS)),
}
KEYWORDS = _names("""
    against all and any array as between by case conflict cube distinct else except exists filter from group having
    ilike in index intersect join lateral like limit match materialized not offset on or over overlaps returning rollup
    row select set sets some then union using values when where zone
    binary bit char character datetime decimal float numeric timestamp timestamptz varchar varying
""")
