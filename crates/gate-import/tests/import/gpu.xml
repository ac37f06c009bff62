<gpu id="00000000:BUS:00.0">
  <product_name>NVIDIA A10</product_name>
  <mig_mode><current_mig>N/A</current_mig></mig_mode>
  <a_field_of_tomorrow unit="furlongs">7</a_field_of_tomorrow>
  <uuid>GPU-BUS</uuid>
  <pci>
    <pci_device_id>223610DE</pci_device_id>
    <pci_gpu_link_info>
      <pcie_gen><max_link_gen>4</max_link_gen><current_link_gen>3</current_link_gen></pcie_gen>
      <link_widths><max_link_width>16x</max_link_width><current_link_width>16x</current_link_width></link_widths>
    </pci_gpu_link_info>
  </pci>
  <performance_state>P0</performance_state>
  <clocks_throttle_reasons>
    <clocks_throttle_reason_sw_power_cap>Active</clocks_throttle_reason_sw_power_cap>
    <clocks_throttle_reason_hw_slowdown>Not Active</clocks_throttle_reason_hw_slowdown>
  </clocks_throttle_reasons>
  <ecc_errors>
    <volatile>
      <single_bit><device_memory>5</device_memory><total>5</total></single_bit>
      <double_bit><device_memory>2</device_memory><total>2</total></double_bit>
    </volatile>
    <aggregate><double_bit><total>9</total></double_bit></aggregate>
  </ecc_errors>
  <remapped_rows>
    <remapped_row_corr>0</remapped_row_corr>
    <remapped_row_unc>1</remapped_row_unc>
    <remapped_row_pending>Yes</remapped_row_pending>
    <remapped_row_failure>No</remapped_row_failure>
  </remapped_rows>
  <temperature><gpu_temp>61 C</gpu_temp><gpu_temp_tlimit>-3 C</gpu_temp_tlimit></temperature>
  <power_readings>
    <default_power_limit>150.00 W</default_power_limit>
    <enforced_power_limit>150.00 W</enforced_power_limit>
  </power_readings>
  <clocks><sm_clock>1200 MHz</sm_clock></clocks>
  <max_clocks><sm_clock>1695 MHz</sm_clock></max_clocks>
  <processes>
    <process_info>
      <pid>4242</pid>
      <type>C</type>
      <process_name>ray::Worker <a&b></process_name>
      <used_memory>512 MiB</used_memory>
    </process_info>
  </processes>
</gpu>
