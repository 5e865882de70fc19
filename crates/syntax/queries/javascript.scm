(field_definition property: (_) @name value: (arrow_function body: (_) @body) @merged) @definition.function
(field_definition property: (_) @name) @definition.variable
(field_definition property: (_) @typed value: (_) @value)
(formal_parameters [(identifier) @name @definition.parameter (assignment_pattern left: (identifier) @name @definition.parameter)])
(class_heritage (_) @supertype)
