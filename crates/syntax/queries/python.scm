(function_definition name: (identifier) @name body: (_) @body) @definition.function
(class_definition name: (identifier) @name body: (_) @body) @definition.class
(lambda) @definition.closure
(decorated_definition definition: (_) @wrapped) @wrapper
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript)] @supertype))

(assignment left: (identifier) @name) @definition.variable
(assignment left: (attribute object: (identifier) @_self attribute: (identifier) @name (#eq? @_self "self"))) @definition.field
(pattern_list (identifier) @name @definition.variable)
(tuple_pattern (identifier) @name @definition.variable)
(for_statement left: (identifier) @name @definition.variable @typed right: (_) @value)
(for_in_clause left: (identifier) @name @definition.variable @typed right: (_) @value)
(named_expression name: (identifier) @name @definition.variable @typed value: (_) @value)
(as_pattern . (_) @value alias: (as_pattern_target (identifier) @name @definition.variable @typed))

(parameters (identifier) @name @definition.parameter)
(lambda_parameters (identifier) @name @definition.parameter)
(default_parameter name: (identifier) @name @definition.parameter)
(typed_parameter (identifier) @name @definition.parameter @typed type: (_) @type)
(typed_default_parameter name: (identifier) @name @definition.parameter @typed type: (_) @type)
(list_splat_pattern (identifier) @name @definition.parameter)
(dictionary_splat_pattern (identifier) @name @definition.parameter)

(function_definition name: (identifier) @typed return_type: (_) @type)
(assignment left: [(identifier) @typed (attribute attribute: (identifier) @typed)] type: (_) @type)
(assignment left: [(identifier) @typed (attribute attribute: (identifier) @typed)] right: (_) @value)

(identifier) @reference
(attribute object: (_) @receiver attribute: (identifier) @name) @member
(call function: (_) @callee) @call
(await (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(subscript value: (_) @inner) @same
(boolean_operator left: (_) @inner) @same
(keyword_argument name: (identifier) @ignore)

[(import_statement) (import_from_statement) (future_import_statement)] @import
(import_statement name: (dotted_name) @import.root)
(import_statement name: (aliased_import name: (_) @import.module alias: (_) @import.alias))
(import_from_statement module_name: (_) @import.module name: (dotted_name) @import.name)
(import_from_statement module_name: (_) @import.module name: (aliased_import name: (_) @import.name alias: (_) @import.alias))
(import_from_statement module_name: (_) @import.module (wildcard_import) @import.all)
